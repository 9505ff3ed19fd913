import t from 'tap';
import { parseRegistry } from '../../scripts/release/registry.js';

t.test('a registry is a host and an optional path', async (t) => {
  for (const address of ['registry.example.com', 'registry.example.com/a_b/c-d.e', 'localhost:5000', '[::1]:5000/a']) {
    t.equal(parseRegistry(address), address);
  }
  t.equal(parseRegistry('oci://registry.example.com/platform/'), 'registry.example.com/platform');
});

t.test('what Helm and a container runtime would not read alike is refused', async (t) => {
  for (const address of [
    '',
    'platform',
    'platform/tools',
    'https://registry.example.com',
    'registry.example.com/Platform',
    'registry.example.com/platform:0.2.0',
    'registry.example.com//platform',
    'registry.example.com/../platform',
    'me:secret@registry.example.com',
    'registry.example.com/a\nb',
    `registry.example.com/${'a'.repeat(100_000)}`,
  ]) {
    t.throws(
      () => parseRegistry(address),
      /such as registry.example.com\/platform/,
      JSON.stringify(address.slice(0, 40)),
    );
  }
});

// A builder labels an image with the platform that it was asked for, even if the base image is for another. So the
// label proves nothing, and this reads the program that the image starts.
import { closeSync, lstatSync, mkdirSync, mkdtempSync, openSync, readFileSync, readSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { run } from '../../test/support/processes.js';

const ELF_MACHINES = { 62: 'amd64', 183: 'arm64' };

/** Undefined for a link, a folder or a script. */
function architectureOfFile(path) {
  if (!lstatSync(path).isFile()) return undefined;
  const header = Buffer.alloc(20);
  const descriptor = openSync(path);
  readSync(descriptor, header);
  closeSync(descriptor);
  if (header.toString('latin1', 0, 4) !== '\x7fELF') return undefined;
  return ELF_MACHINES[header.readUInt16LE(18)] ?? 'another processor';
}

/** Takes the topmost binary of this name, in an archive that is unpacked in `folder`. */
async function architectureOfProgram(folder, layers, name) {
  const root = join(folder, 'root');
  mkdirSync(root);
  for (const layer of layers.toReversed().map((path) => join(folder, path))) {
    const { stdout } = await run(['tar', '-tf', layer]);
    for (const path of stdout.split('\n').filter((entry) => basename(entry) === name && !entry.endsWith('/'))) {
      await run(['tar', '-C', root, '-xf', layer, '--', path]);
      const architecture = architectureOfFile(join(root, path));
      if (architecture) return architecture;
    }
  }
  return undefined;
}

/** Rejects unless both the archive's label and its entrypoint are for `architecture`. */
export async function requireArchitecture({ file, target, architecture }) {
  const folder = mkdtempSync(join(tmpdir(), 'gracekeeper-archive-'));
  const read = (name) => JSON.parse(readFileSync(join(folder, name), 'utf8'));
  try {
    await run(['tar', '-C', folder, '-xf', file]);
    const [{ Config, Layers }] = read('manifest.json');
    const { architecture: label, config } = read(Config);
    const program = basename(config.Entrypoint[0]);
    const actual = await architectureOfProgram(folder, Layers, program);
    if (label === architecture && actual === architecture) return;
    const found = actual ? `its ${program} is for ${actual}` : `it has no binary named ${program}`;
    throw new Error(
      `the ${target} image for ${architecture} is labelled ${label}, and ${found}. Check its base image.`,
    );
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

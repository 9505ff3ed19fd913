// Builds dist/bin, the command line as one bundle, and dist/lib, the library as one module for each source file.
import { readdirSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

const common = { platform: 'node', target: 'node20', format: 'esm', sourcemap: true, logLevel: 'warning' };
const sources = readdirSync('src', { recursive: true }).filter((path) => path.endsWith('.ts'));

// A module that was renamed or deleted must not live on in the build.
for (const folder of ['dist/lib', 'dist/bin']) rmSync(folder, { recursive: true, force: true });
await build({ ...common, entryPoints: sources.map((path) => `src/${path}`), outdir: 'dist/lib' });
await build({
  ...common,
  entryPoints: { gracekeeper: 'src/cli/main.ts', thread: 'src/webhook/thread.ts' },
  outdir: 'dist/bin',
  bundle: true,
  splitting: true,
  // Only the long-running commands load these, and they stay ordinary dependencies.
  external: ['fastify', 'pino', 'prom-client', '@peculiar/x509', 'reflect-metadata'],
  banner: {
    js: "import { createRequire as __require_ } from 'node:module'; const require = __require_(import.meta.url);",
  },
});

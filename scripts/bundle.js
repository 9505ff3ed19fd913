// Builds dist/lib, the library as one module for each source file, and dist/bin, the command line as one bundle that
// holds its dependencies. Each command's code is a chunk of its own, which loads when that command runs.
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const common = { platform: 'node', target: 'node20', format: 'esm', logLevel: 'warning' };
const sources = readdirSync('src', { recursive: true }).filter((path) => /(?<!\.d)\.ts$/.test(path));

// A module that was renamed or deleted must not live on in the build.
for (const folder of ['dist/lib', 'dist/bin']) rmSync(folder, { recursive: true, force: true });
await build({ ...common, entryPoints: sources.map((path) => `src/${path}`), outdir: 'dist/lib', sourcemap: true });
// The report's style sheet and script are files, which become text in the one module that imports them.
await build({ ...common, entryPoints: ['src/report/html/assets.ts'], outdir: 'dist/lib/report/html', bundle: true });
const { metafile } = await build({
  ...common,
  entryPoints: { gracekeeper: 'src/commands/main.ts' },
  outdir: 'dist/bin',
  bundle: true,
  splitting: true,
  metafile: true,
  // The Kubernetes client loads Node's own punycode, for which Node 21 and later print a deprecation warning.
  alias: { punycode: 'punycode/punycode.js' },
  // Node keeps the source text in memory. Names stay as they are, so that a stack trace can be read.
  minifyWhitespace: true,
  lineLimit: 200,
  // CommonJS dependencies load Node's own modules with require.
  banner: {
    js: "import { createRequire as __require_ } from 'node:module'; const require = __require_(import.meta.url);",
  },
});

// The command line knows that it is kubectl's plugin by its file's name. A link to the one file would do for npm on
// Unix, but Windows and pnpm start a file by its own name.
for (const name of ['kubectl-gracekeeper', 'kubectl_complete-gracekeeper']) {
  copyFileSync('dist/bin/gracekeeper.js', `dist/bin/${name}.js`);
}

function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  return [`${name} ${version} (${license})`, ...files.map((file) => readFileSync(`${folder}/${file}`))].join('\n\n');
}

const packages = Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
writeFileSync('dist/bin/THIRD-PARTY-NOTICES.txt', [...new Set(packages)].sort().map(noticeOf).join('\n\n----\n\n'));

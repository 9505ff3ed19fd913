import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { load } from 'js-yaml';

const at = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const read = (file) => load(readFileSync(at(`charts/gracekeeper/${file}`), 'utf8'));
const { image, wrapperImage } = read('values.yaml');
export const { appVersion } = read('Chart.yaml');
export const [native, other] = process.arch === 'arm64' ? ['arm64', 'amd64'] : ['amd64', 'arm64'];

const archive = (name, target, architecture, tag) => ({
  name,
  file: at(`dist/images/${name}.tar`),
  target,
  architecture,
  tag,
});

/** What the chart needs on a node like this machine. */
export const nativeArchives = [
  archive('gracekeeper', 'server', native, `${image.repository}:${appVersion}`),
  archive('gracekeeper-hook', 'wrapper', native, `${wrapperImage.repository}:${appVersion}`),
];

/** The other architecture has tags of its own, so that loading every archive replaces nothing. */
export const archives = [
  ...nativeArchives,
  ...nativeArchives.map(({ name, target, tag }) => archive(`${name}-${other}`, target, other, `${tag}-${other}`)),
];

import { readdirSync, readFileSync } from 'node:fs';
import { parse, parseAllDocuments } from 'yaml';
import { rules } from '#lib/core/index.js';

const filesIn = (folder) => readdirSync(folder).map((file) => [file, readFileSync(`${folder}/${file}`, 'utf8')]);
const workloadIn = (text) =>
  parseAllDocuments(text)
    .map((document) => document.toJS())
    .find(({ spec }) => spec?.template ?? spec?.jobTemplate ?? spec?.containers);

/** Every rule's own failing example and every sample workload, as [name, object, facts]. */
export const faultySamples = [
  ...rules.flatMap(({ id, examples }) =>
    examples ? [[`the example of ${id}`, parse(examples.failing), examples.given?.facts]] : [],
  ),
  ...['test/cases', 'test/applications'].flatMap(filesIn).map(([file, text]) => [file, workloadIn(text)]),
];

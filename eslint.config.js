import css from '@eslint/css';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

// A folder imports only from the rows above its own. docs/architecture.md says what each one is for.
const outside = [['base'], ['core'], ['kube'], ['daemon', 'manifests', 'report'], ['sources'], ['cli'], ['commands']];
const inCore = [
  ['catalog'],
  ['workload'],
  ['shell'],
  ['container'],
  ['timeline'],
  ['pod'],
  ['injection'],
  ['findings'],
  ['rules'],
  ['policy', 'rehearsal'],
  ['drain'],
];

function laterFolders(rows, folder) {
  const later = rows.slice(rows.findIndex((row) => row.includes(folder))).flatMap((row) => row);
  const others = later.filter((other) => other !== folder).join('|');
  return others ? [{ regex: `^(\\.\\./)+(${others})/`, message: `${folder} imports only from earlier rows.` }] : [];
}

const onlyKube = { regex: '^@kubernetes/client-node', message: 'Only src/kube talks to Kubernetes.' };
const onlyCoreIndex = { regex: '/core/(?!index\\.js$)', message: 'Outside the core, import only core/index.js.' };
const notTheLibrary = { regex: '^(\\.\\./)+index\\.js$', message: 'An index is for those outside its folder.' };
const noNode = { regex: '^node:', message: 'The core does no I/O.' };

const restrict = (files, patterns) => ({ files: [files], rules: { 'no-restricted-imports': ['error', { patterns }] } });
const pure = [...laterFolders(outside, 'core'), onlyKube, noNode, notTheLibrary];

const boundaries = [
  restrict('src/index.ts', [onlyCoreIndex]),
  ...outside
    .flat()
    .map((folder) =>
      restrict(`src/${folder}/**`, [
        ...laterFolders(outside, folder),
        onlyCoreIndex,
        notTheLibrary,
        ...(folder === 'kube' ? [] : [onlyKube]),
      ]),
    ),
  restrict('src/{base,core}/**', pure),
  restrict('src/base/**', [...pure, ...laterFolders(outside, 'base')]),
  ...inCore.flat().map((folder) => restrict(`src/core/${folder}/**`, [...pure, ...laterFolders(inCore, folder)])),
  {
    files: ['src/{base,core}/**'],
    rules: {
      'no-restricted-globals': ['error', 'process', 'performance', 'fetch', 'console'],
      'no-restricted-properties': ['error', { object: 'Date', property: 'now' }],
    },
  },
];

// A loose comparison takes [0] for [''], and 1 for '1'.
const strictInstead = { same: 'strictSame', notSame: 'strictNotSame', has: 'hasStrict', notHas: 'notHasStrict' };
const LIST = ':matches(ArrayExpression, CallExpression[callee.property.name=/^(map|flatMap|fill)$/])';
const listIn = (assertion) =>
  `CallExpression[callee.object.name='t'][callee.property.name='${assertion}'] > ` +
  `:nth-child(2):matches(${LIST}, ObjectExpression:has(Property > ${LIST}))`;
const strictComparisons = {
  files: ['{test,bench,scripts}/**/*.{js,cjs,mjs}'],
  rules: {
    'no-restricted-properties': [
      'error',
      ...Object.entries(strictInstead).map(([property, strict]) => ({
        // Sets and Maps have a `has` too, so that name is refused only on a test.
        ...(property === 'has' && { object: 't' }),
        property,
        message: `Use ${strict}.`,
      })),
    ],
    'no-restricted-syntax': [
      'error',
      { selector: listIn('match'), message: 'This would pass with an extra item. Put the pattern in exactLists().' },
      { selector: listIn('hasStrict'), message: 'This would pass with an extra item. Use strictSame or hasFields().' },
    ],
    'no-restricted-imports': [
      'error',
      ...['assert', 'node:assert'].map((name) => ({ name, message: 'Import node:assert/strict.' })),
    ],
  },
};

export default defineConfig(
  { ignores: ['dist', 'coverage', '.tools', '.tap'] },
  {
    files: ['**/*.css'],
    language: 'css/css',
    extends: [css.configs.recommended],
    rules: { 'css/use-baseline': ['error', { available: 'newly' }] },
  },
  {
    files: ['**/*.{js,cjs,mjs,ts}'],
    extends: [js.configs.recommended],
    languageOptions: { globals: globals.node },
    rules: { eqeqeq: 'error', 'prefer-const': 'error', 'max-lines': ['error', 400] },
  },
  {
    files: ['src/**/*.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      complexity: ['error', { max: 15, variant: 'modified' }],
      'max-depth': ['error', 3],
      'max-lines': ['error', 250],
      'max-lines-per-function': ['error', 60],
      'max-params': ['error', 4],
      '@typescript-eslint/consistent-type-assertions': ['error', { assertionStyle: 'never' }],
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  { files: ['src/**/*.browser.js'], languageOptions: { globals: globals.browser } },
  boundaries,
  strictComparisons,
);

#!/usr/bin/env node
import type { Command } from 'commander';
import { runProgram } from './program.js';

/** Only the command that is named gets loaded: the server's memory should not hold the audit's modules. */
const COMMANDS = new Map<string | undefined, () => Promise<Command>>([
  ['serve', async () => (await import('./serve.js')).serve],
  ['check', async () => (await import('./check.js')).check],
  ['inject', async () => (await import('./inject.js')).inject],
  ['explain', async () => (await import('./explain.js')).explain],
  ['audit', async () => (await import('./audit.js')).audit],
  ['stops', async () => (await import('./stops.js')).stops],
  ['release', async () => (await import('./release.js')).release],
  ['rules', async () => (await import('./rules.js')).rules],
]);

const named = COMMANDS.get(process.argv[2]);
void Promise.all((named ? [named] : [...COMMANDS.values()]).map((load) => load())).then(runProgram);

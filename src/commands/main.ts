#!/usr/bin/env node
import type { Command } from 'commander';
import { argumentsOf, runProgram } from './program.js';

/** Only the command that is named gets loaded: the server's memory should not hold the audit's modules. */
const COMMANDS = new Map<string | undefined, () => Promise<Command>>([
  ['serve', async () => (await import('./serve/command.js')).serve],
  ['check', async () => (await import('./check/command.js')).check],
  ['inject', async () => (await import('./inject.js')).inject],
  ['explain', async () => (await import('./explain.js')).explain],
  ['why', async () => (await import('./why/command.js')).why],
  ['audit', async () => (await import('./audit/command.js')).audit],
  ['stops', async () => (await import('./stops/command.js')).stops],
  ['drain-check', async () => (await import('./drain-check/command.js')).drainCheck],
  ['rehearse', async () => (await import('./rehearse/command.js')).rehearse],
  ['release', async () => (await import('./release/command.js')).release],
  ['rules', async () => (await import('./rules.js')).rules],
  ['completion', async () => (await import('./completion.js')).completion],
]);

const args = argumentsOf(process.argv);
const named = COMMANDS.get(args[0]);
const loaders = named ? [named] : [...COMMANDS.values()];
void Promise.all(loaders.map((load) => load())).then((commands) => runProgram(commands, args));

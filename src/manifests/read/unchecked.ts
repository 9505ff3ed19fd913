// Recognises what stands for workloads that we cannot read: templates, and objects that a controller renders.
import { quote } from 'shell-quote';
import { valueAt, type FieldPath } from '../../base/path.js';
import type { BrokenDocument } from './document.js';
import { startOfLine, startOfNextLine } from './lines.js';

/** Something that has to be rendered before it can be checked. */
export interface UncheckedItem {
  type: 'chart' | 'patch' | 'template';
  path: string;
  line?: number;
  /** The shell command that would check it, where one is known. */
  command?: string | undefined;
}

/** The shell line that checks what a command prints. */
export function checkCommandOf(command: readonly string[]): string {
  return `${quote(command)} | gracekeeper check -`;
}

/** The start of a placeholder of Go, Jinja, ERB, envsubst, Terraform or Make, or a word such as `__NAME__` or `{NAME}`. */
const PLACEHOLDER = /\{[{%]|\{\w+\}|<%|[$%]\{|\$\(?[A-Za-z_]|__[A-Z]|[@%<][A-Z_]{2}/;

/** A line that starts with a template's own code, such as `{{- if .enabled }}`. */
const ACTION_LINE = /^(?:[ \t]*(?:\{\{-|\{%|<%|%\{)|\{\{|\$\{)/m;

/** ytt writes its code in comments, which leaves the fields that it fills empty. */
const YTT_CODE = /(?:^|\s)#@/;

/** A folder also holds a tsconfig.json with comments, or a Jinja template, which are not errors when they fail to parse. */
export function looksLikeManifest(text: string): boolean {
  return /\b(apiVersion|kind)["']?\s*:|\{\{-? *(include|template) "/.test(text);
}

/** A shell script or an alert in a manifest has placeholders too, so they count only where the parser stopped. */
export function isUnrenderedTemplate({ text, offset }: BrokenDocument): boolean {
  return (
    ACTION_LINE.test(text) || PLACEHOLDER.test(text.slice(startOfLine(text, offset), startOfNextLine(text, offset)))
  );
}

/** Whether a field that has the wrong type, or is missing, is still to be filled in. */
export function isPlaceholder(object: unknown, path: FieldPath, documentText: string): boolean {
  const value = valueAt(object, path);
  return (typeof value === 'string' && PLACEHOLDER.test(value)) || YTT_CODE.test(documentText);
}

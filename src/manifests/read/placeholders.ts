// Tells a template that some other tool has yet to render from a manifest that is broken.
import type { BrokenDocument } from './document.js';
import { startOfLine, startOfNextLine } from './lines.js';

/** The start of a placeholder of Go, Jinja, ERB, envsubst, Terraform or Make, or a word such as `__NAME__` or `{NAME}`. */
const PLACEHOLDER = /\{[{%]|\{\w+\}|<%|[$%]\{|\$\(?[A-Za-z_]|__[A-Z]|[@%<][A-Z_]{2}/;

/** A line that starts with a template's own code, such as `{{- if .enabled }}`. */
const ACTION_LINE = /^(?:[ \t]*(?:\{\{-|\{%|<%|%\{)|\{\{|\$\{)/m;

/** ytt writes its code in comments, which leaves the fields that it fills empty. */
const YTT_CODE = /(?:^|\s)#@/;

/** A shell script or an alert in a manifest has placeholders too, so they count only where the parser stopped. */
export function isUnrenderedTemplate({ text, offset }: BrokenDocument): boolean {
  return (
    ACTION_LINE.test(text) || PLACEHOLDER.test(text.slice(startOfLine(text, offset), startOfNextLine(text, offset)))
  );
}

/** Whether a field that has the wrong type, or is missing, is still to be filled in. */
export function isPlaceholder(value: unknown, documentText: string): boolean {
  return (typeof value === 'string' && PLACEHOLDER.test(value)) || YTT_CODE.test(documentText);
}

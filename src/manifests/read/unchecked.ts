// Recognises what stands for workloads that we cannot read: templates, and objects that a controller renders.
import { quote } from 'shell-quote';
import { isRecord, valueAt, type FieldPath } from '../../base/path.js';
import type { SkippedItem } from '../../base/unread.js';
import type { BrokenDocument } from './document.js';
import { startOfLine, startOfNextLine } from './lines.js';

/** The shell line that checks what a command prints. */
export function checkCommandOf(command: readonly string[]): string {
  return `${quote(command)} | gracekeeper check -`;
}

/** Whether an object is a custom resource that describes a container. A custom kind's group has a dot. */
function runsPods(spec: unknown, group = ''): boolean {
  return group.includes('.') && (hasImage(spec) || hasContainer(spec));
}

/** Whether a part of a custom resource describes a container. A policy's `rules` only match containers. */
function hasContainer(part: unknown): boolean {
  if (Array.isArray(part)) return part.some(hasContainer);
  return Object.entries(isRecord(part) ? part : {}).some(([key, value]) =>
    key === 'containers' || key === 'podSpec' ? [value].flat().some(hasImage) : key !== 'rules' && hasContainer(value),
  );
}

function hasImage(part: unknown): boolean {
  return typeof valueAt(part, ['image']) === 'string';
}

/** What a Flux HelmRelease, an Argo CD Application or another custom resource stands for. A controller makes its pods. */
export function deployedBy(object: unknown): Omit<SkippedItem, 'path'> | undefined {
  const text = (...path: string[]): string | undefined => {
    const value = valueAt(object, path);
    return typeof value === 'string' && value !== '' ? value : undefined;
  };
  const [group, kind, name = ''] = [text('apiVersion')?.split('/')[0], text('kind'), text('metadata', 'name')];
  if (group === 'helm.toolkit.fluxcd.io' && kind === 'HelmRelease') {
    const release = text('spec', 'releaseName') ?? [text('spec', 'targetNamespace') ?? [], name].flat().join('-');
    const namespace = text('spec', 'storageNamespace') ?? text('metadata', 'namespace');
    const command = checkCommandOf(['helm', 'get', 'manifest', release, ...(namespace ? ['-n', namespace] : [])]);
    return { type: 'chart', kind, command };
  }
  if (group === 'argoproj.io' && (kind === 'Application' || kind === 'ApplicationSet')) {
    const command = kind === 'Application' ? checkCommandOf(['argocd', 'app', 'manifests', name]) : undefined;
    return { type: 'template', kind, command };
  }
  return runsPods(valueAt(object, ['spec']), group) ? { type: 'template', kind: 'custom' } : undefined;
}

/** A file that is a template by its name, such as `web.yaml.tmpl`. */
export const TEMPLATE_NAME = /\.(tpl|tmpl|gotmpl|tftpl|template|j2|jinja2?|erb|envsubst)$/i;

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

/** The path of a label that is still to be filled in. Until it is, we cannot tell which Services select which pods. */
export function placeholderLabelIn(object: unknown, path: FieldPath): FieldPath | undefined {
  const labels = valueAt(object, path);
  const found = Object.entries(isRecord(labels) ? labels : {}).find((label) => PLACEHOLDER.test(label.join('=')));
  return found && [...path, found[0]];
}

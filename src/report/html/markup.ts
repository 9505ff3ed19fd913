import { printable } from '../../base/text.js';

/** Text that is known to be HTML. Any other value that goes into a page is escaped. */
export class Markup {
  constructor(readonly source: string) {}
}

type Content = Markup | string | number | false | undefined | readonly Content[];

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;', "'": '&#39;' };

function sourceOf(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (content === false || content === undefined) return '';
  if (typeof content === 'object') return content.map(sourceOf).join('');
  return printable(String(content)).replace(/[&<>"']/g, (character) => ENTITIES[character] ?? '');
}

/** A template tag. The templates' own indentation is dropped, since a large report repeats it thousands of times. */
export function markup(parts: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(parts.map((part, index) => part.replace(/\n */g, '\n') + sourceOf(contents[index])).join(''));
}

import { childrenOf, type SourceNode } from '../read/tree.js';

function scalarsOf(node: SourceNode): SourceNode[] {
  return node.type === 'scalar' ? [node] : childrenOf(node).flatMap(scalarsOf);
}

/** The comments from `start` to the end of the last of `nodes`. A `#` inside one of their scalars is text. */
export function commentsAmong(nodes: readonly SourceNode[], text: string, start: number): string[] {
  let between = '';
  let position = start;
  for (const scalar of nodes.flatMap(scalarsOf)) {
    between += text.slice(position, scalar.start);
    position = Math.max(position, scalar.end);
  }
  between += text.slice(position, nodes.at(-1)?.end ?? position);
  return between.match(/(?<=\s)#[^\r\n]*/g) ?? [];
}

import { EVENT_ID, type Event } from 'js-yaml';
import { LimitError } from './errors.js';
import { inMebibytes, MAX_ALIAS_BYTES, MAX_DEPTH, type Budget } from './input-limits.js';

interface Extent {
  bytes: number;
  depth: number;
  open: boolean;
}

const VALUE_BYTES = 16;

/** Measures a document as if its aliases were written out, without writing them out. */
export function chargeAliases(source: string, events: readonly Event[], budget: Budget): void {
  const anchors = new Map<string, Extent>();
  const parents: Extent[] = [];
  const addToParent = (child: Extent): void => {
    child.open = false;
    const parent = parents.at(-1);
    if (!parent) return;
    parent.bytes += child.bytes;
    parent.depth = Math.max(parent.depth, child.depth + 1);
  };

  for (const event of events) {
    if (event.type === EVENT_ID.DOCUMENT) continue;
    if (event.type === EVENT_ID.POP) {
      const closed = parents.pop();
      if (closed) addToParent(closed);
      continue;
    }
    const name = source.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) {
      const target = anchors.get(name);
      if (!target) continue;
      budget.aliasBytes -= target.bytes;
      const refusal = refusalOf(target, parents.length, budget);
      if (refusal) throw new LimitError(refusal, event.anchorStart);
      addToParent(target);
      continue;
    }
    const extent = { bytes: VALUE_BYTES, depth: 1, open: true };
    if (name) anchors.set(name, extent);
    if (event.type === EVENT_ID.SCALAR) {
      extent.bytes = Math.max(VALUE_BYTES, event.valueEnd - event.valueStart);
      addToParent(extent);
    } else {
      parents.push(extent);
    }
  }
}

function refusalOf(target: Extent, depth: number, budget: Budget): string | undefined {
  if (target.open) return 'an alias refers to a value that contains it';
  if (budget.aliasBytes < 0) return `aliases expand to more than the limit of ${inMebibytes(MAX_ALIAS_BYTES)}`;
  if (depth + target.depth > MAX_DEPTH) return `aliases nest deeper than the limit of ${MAX_DEPTH} levels`;
  return undefined;
}

import { EVENT_ID, type Event } from 'js-yaml';
import { LimitError, MAX_ALIAS_MIB, MAX_DEPTH, type ExpansionBudget } from './errors.js';

/** The size of a value with its aliases written out. It is `open` until all of its members have been read. */
interface ExpandedSize {
  bytes: number;
  depth: number;
  open: boolean;
}

const VALUE_BYTES = 16;

/** Takes the size of each alias from the budget, and refuses a document whose aliases loop or expand too far. */
export function chargeAliases(source: string, events: readonly Event[], budget: ExpansionBudget): void {
  const anchors = new Map<string, ExpandedSize>();
  const parents: ExpandedSize[] = [];
  const addToParent = (child: ExpandedSize): void => {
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
    const size = { bytes: VALUE_BYTES, depth: 1, open: true };
    if (name) anchors.set(name, size);
    if (event.type === EVENT_ID.SCALAR) {
      size.bytes = Math.max(VALUE_BYTES, event.valueEnd - event.valueStart);
      addToParent(size);
    } else {
      parents.push(size);
    }
  }
}

function refusalOf(target: ExpandedSize, depth: number, budget: ExpansionBudget): string | undefined {
  if (target.open) return 'an alias refers to a value that contains it';
  if (budget.aliasBytes < 0) return `aliases expand to more than the limit of ${MAX_ALIAS_MIB} MiB`;
  if (depth + target.depth > MAX_DEPTH) return `aliases nest deeper than the limit of ${MAX_DEPTH} levels`;
  return undefined;
}

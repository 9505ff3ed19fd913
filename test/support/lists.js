// tap's `match` and `hasStrict` let a list have more items than the pattern. With these, an extra item fails.
const isRecord = (value) => value?.constructor === Object;
const mapValues = (record, change) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));

/** Makes a pattern for `t.match` in which every list, at any depth, must have just its items. */
export function exactLists(pattern) {
  if (Array.isArray(pattern)) return { ...pattern.map(exactLists), length: pattern.length };
  return isRecord(pattern) ? mapValues(pattern, exactLists) : pattern;
}

function fieldsNamedBy(pattern, found) {
  if (Array.isArray(pattern) && Array.isArray(found)) return found.map((item, i) => fieldsNamedBy(pattern[i], item));
  if (!isRecord(pattern) || !(found instanceof Object)) return found;
  return mapValues(pattern, (value, key) => fieldsNamedBy(value, found[key]));
}

/** Asserts, as `t.hasStrict` does, on the fields that the pattern names. Every list must have just its items. */
export function hasFields(t, found, pattern, ...rest) {
  t.currentAssert = hasFields;
  return t.strictSame(fieldsNamedBy(pattern, found), pattern, ...rest);
}

/** Keeps a function's result for each object that it is given as its first argument. Further arguments must not change it. */
export function memoize<Key extends object, Rest extends unknown[], Value>(
  compute: (key: Key, ...rest: Rest) => Value,
): (key: Key, ...rest: Rest) => Value {
  const known = new WeakMap<Key, { value: Value }>();
  return (key, ...rest) => {
    const entry = known.get(key) ?? { value: compute(key, ...rest) };
    known.set(key, entry);
    return entry.value;
  };
}

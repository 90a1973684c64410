/** A function of one object that works its result out once, and keeps it while the object lives. */
export function remembered(compute) {
  const known = new WeakMap();
  return (key) => (known.has(key) ? known : known.set(key, compute(key))).get(key);
}

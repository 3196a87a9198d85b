// Checks that no acknowledged write is lost. A ConfigMap is created at step 1, raised a step at a time, and then deleted.

/** The step of a deleted ConfigMap. One that was never created is at 0. */
export const DELETED = 5;

/**
 * `tracked` maps each name to its last `acknowledged` step and its last `attempted` one: a write that got no
 * answer may have landed or not. `stored` maps names to steps, from a list that began after those writes.
 */
export function lostWrites(tracked, stored) {
  return [...tracked].flatMap(([name, { acknowledged, attempted }]) => {
    const step = stored.get(name) ?? (acknowledged === 0 ? 0 : DELETED);
    if (step === acknowledged || step === attempted) return [];
    const describe = (value) => (value === DELETED ? "deleted" : `at step ${value}`);
    return [`${name} was acknowledged ${describe(acknowledged)}, but is ${describe(step)}`];
  });
}

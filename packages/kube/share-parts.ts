// Structural sharing between JSON values. Replicas differ in little, so a cache that shares their equal
// parts takes a fraction of the memory. This runs for every write and every change on a feed.

type Fields = Record<string, unknown>;

/**
 * Replaces each part of `fresh` with the same part of `model`, wherever the two are equal down to the order of
 * their keys. Returns `model` itself if all of it is equal. `fresh` is changed in place, and neither value
 * may be changed afterwards.
 */
export const shareParts = <T>(fresh: T, model: T | undefined): T => share(fresh, model) as T;

function share(fresh: unknown, model: unknown): unknown {
  if (fresh === model) return model;
  if (typeof fresh !== "object" || fresh === null) return fresh;
  if (typeof model !== "object" || model === null) return fresh;
  if (Array.isArray(fresh)) return Array.isArray(model) ? shareItems(fresh, model) : fresh;
  return Array.isArray(model) ? fresh : shareFields(fresh as Fields, model as Fields);
}

function shareItems(fresh: unknown[], model: readonly unknown[]): readonly unknown[] {
  let isEqual = fresh.length === model.length;
  for (let index = 0; index < fresh.length; index++) {
    const item = share(fresh[index], model[index]);
    fresh[index] = item;
    if (item !== model[index]) isEqual = false;
  }
  return isEqual ? model : fresh;
}

function shareFields(fresh: Fields, model: Fields): Fields {
  const modelKeys = Object.keys(model);
  let isEqual = true;
  let keyCount = 0;
  for (const key in fresh) {
    const isInSamePosition = modelKeys[keyCount] === key;
    keyCount += 1;
    if (!isInSamePosition) {
      isEqual = false;
      if (!Object.hasOwn(model, key)) continue;
    }
    const modelValue = model[key];
    const value = share(fresh[key], modelValue);
    fresh[key] = value;
    if (value !== modelValue) isEqual = false;
  }
  return isEqual && keyCount === modelKeys.length ? model : fresh;
}

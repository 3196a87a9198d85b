type Parts = Record<string, unknown>;

/** Gives `model` if the two are alike, down to the order of their keys. */
function shared(fresh: unknown, model: unknown): unknown {
  if (fresh === model) return model;
  if (typeof fresh !== "object" || typeof model !== "object" || fresh === null || model === null)
    return fresh;
  if (Array.isArray(fresh) || Array.isArray(model)) {
    if (!Array.isArray(fresh) || !Array.isArray(model)) return fresh;
    let alike = fresh.length === model.length;
    for (let at = 0; at < fresh.length; at++)
      alike = (fresh[at] = shared(fresh[at], model[at])) === model[at] && alike;
    return alike ? model : fresh;
  }
  const [own, other, otherKeys] = [fresh as Parts, model as Parts, Object.keys(model)];
  let [alike, at] = [true, 0];
  for (const key in own) {
    const inPlace = otherKeys[at++] === key;
    if (inPlace || Object.hasOwn(other, key)) {
      const theirs = other[key];
      alike = (own[key] = shared(own[key], theirs)) === theirs && inPlace && alike;
    } else alike = false;
  }
  return alike && at === otherKeys.length ? model : fresh;
}

/**
 * Makes a new value use a model's parts wherever they are alike. Replicas differ in
 * little, so a cache of them takes a fraction of the memory. Neither may be changed afterwards.
 */
export const shareParts = <T>(fresh: T, model: T | undefined): T => shared(fresh, model) as T;

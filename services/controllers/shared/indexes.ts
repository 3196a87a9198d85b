import type { CountingIndex, Index, ObjectCache } from "#component/object-cache";
import { controllerOf } from "#kube/meta";
import { matchesSelector } from "#kube/selectors";
import type { KubeObject, LabelSelector, Labels, Pod } from "#kube/types";

/** Makes an index once for each cache, however many controllers ask for it. */
function sharedIndex<Base extends KubeObject>(
  valuesOf: (object: Base) => string | undefined | readonly string[],
): <T extends Base>(cache: ObjectCache<T>) => CountingIndex<T> {
  const made = new WeakMap<object, unknown>();
  return <T extends Base>(cache: ObjectCache<T>) => {
    if (!made.has(cache)) made.set(cache, cache.index(valuesOf));
    return made.get(cache) as CountingIndex<T>;
  };
}

export const byControllerUid = sharedIndex((object) => controllerOf(object)?.uid);

/** Indexes pods by node name. Pods that are not bound yet are under the empty name. */
export const byNodeName = sharedIndex((pod: Pod) => pod.spec.nodeName ?? "");

/** The index keys for a set of labels: the namespace, then one key for each label in that namespace. */
function termsOf(namespace = "", labels: Labels = {}): string[] {
  return [namespace, ...Object.entries(labels).map(([key, value]) => `${namespace}/${key}=${value}`)];
}

/**
 * Builds a lookup of the objects that a selector matches. It looks only among those with the selector's rarest
 * label. The index is made at the first lookup, so a cluster without Services or budgets does not keep theirs.
 */
export function indexByLabels<T extends KubeObject>(
  cache: ObjectCache<T>,
  include: (object: T) => boolean,
): (namespace: string | undefined, selector: LabelSelector) => T[] {
  let made: CountingIndex<T> | undefined;
  return (namespace, selector) => {
    made ??= cache.index((object) =>
      include(object) ? termsOf(object.metadata.namespace, object.metadata.labels) : undefined,
    );
    const index = made;
    const rarest = termsOf(namespace, selector.matchLabels).reduce((a, b) =>
      index.count(b) < index.count(a) ? b : a,
    );
    return index(rarest).filter(({ metadata }) => matchesSelector(selector, metadata.labels));
  };
}

/** Builds a lookup of the objects, such as Services, whose selectors match a given object. */
export function indexBySelector<T extends KubeObject>(
  cache: ObjectCache<T>,
  selectorOf: (object: T) => LabelSelector | undefined,
): (selected: KubeObject) => T[] {
  const index: Index<T> = cache.index((object) => {
    const selector = selectorOf(object);
    return selector && termsOf(object.metadata.namespace, selector.matchLabels).at(-1);
  });
  return ({ metadata: { namespace, labels } }) =>
    termsOf(namespace, labels)
      .flatMap((term) => index(term))
      .filter((object) => matchesSelector(selectorOf(object), labels));
}

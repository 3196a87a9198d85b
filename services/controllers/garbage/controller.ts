import { RecentMap } from "#base/recent-map";
import { ignoreNotFound } from "#kube/api-error";
import { isTerminating } from "#kube/meta";
import type { Resource } from "#kube/resources";
import type { KubeObject, OwnerReference } from "#kube/types";
import { startReconciler, type ControllerContext } from "../shared/context.ts";
import type { ObjectGraph } from "../shared/object-graph.ts";
import { awaitsDependents, orphansDependents, planCollection, type Observed, type Owner } from "./plan.ts";

/** The number of absent owners that are remembered, so that a thousand pods of one owner cost one request. */
const MAX_KNOWN_ABSENT = 500;

export async function startGarbageCollector(context: ControllerContext, graph: ObjectGraph): Promise<void> {
  await graph.synced;
  const knownAbsent = new RecentMap<true>(MAX_KNOWN_ABSENT);

  /** Asks the server whether an owner is gone. The cache may lag, and must never cause a deletion by itself. */
  async function isAbsent(
    resource: Resource,
    namespace: string | undefined,
    { name, uid }: OwnerReference,
  ): Promise<boolean> {
    const identity = `${resource.id}/${namespace}/${name}/${uid}`;
    if (knownAbsent.get(identity)) return true;
    const stored = await context.api.get(resource, { namespace, name }).catch(ignoreNotFound);
    if (stored?.metadata.uid === uid) return false;
    knownAbsent.set(identity, true);
    return true;
  }

  function cachedOwner(
    { metadata }: KubeObject,
    { uid, kind, name }: OwnerReference,
  ): KubeObject | undefined {
    const owner = graph.get(uid)?.object;
    const inReach = [undefined, metadata.namespace].includes(owner?.metadata.namespace);
    return inReach && owner?.kind === kind && owner.metadata.name === name ? owner : undefined;
  }

  async function ownerOf(dependent: KubeObject, reference: OwnerReference): Promise<Owner> {
    const cached = cachedOwner(dependent, reference);
    if (cached) return { reference, state: awaitsDependents(cached) ? "waiting" : "present" };
    const resource = graph.resourceOf(reference);
    if (!resource) return { reference, state: "uncached" };
    const { namespace } = dependent.metadata;
    if (resource.namespaced && !namespace) return { reference, state: "unresolvable", misplaced: true };
    const absent = await isAbsent(resource, resource.namespaced ? namespace : undefined, reference);
    const home = graph.get(reference.uid)?.object.metadata.namespace ?? namespace;
    return { reference, state: absent ? "absent" : "uncached", misplaced: home !== namespace };
  }

  function needsPass(object: KubeObject): boolean {
    if (isTerminating(object)) return awaitsDependents(object) || orphansDependents(object);
    return (object.metadata.ownerReferences ?? []).some((reference) => {
      const owner = cachedOwner(object, reference);
      return !owner || awaitsDependents(owner);
    });
  }

  startReconciler<Observed>(context, {
    name: "garbage-collector",
    workers: 128,
    watch: (enqueue) =>
      graph.onChange(({ before, after, object, storedAtMs }) => {
        const consider = (candidate: KubeObject | undefined): void => {
          if (candidate && needsPass(candidate)) enqueue(candidate.metadata.uid, storedAtMs);
        };
        consider(after);
        if (!after || awaitsDependents(after)) {
          for (const dependent of graph.dependentsOf(object.metadata.uid)) consider(dependent.object);
        }
        for (const { uid } of before?.metadata.ownerReferences ?? []) consider(graph.get(uid)?.object);
      }),
    async observe(uid) {
      const item = graph.get(uid);
      if (!item) return undefined;
      const references = isTerminating(item.object) ? [] : (item.object.metadata.ownerReferences ?? []);
      const owners = await Promise.all(references.map((reference) => ownerOf(item.object, reference)));
      return { item, owners, dependents: graph.dependentsOf(uid) };
    },
    plan: planCollection,
  });
}

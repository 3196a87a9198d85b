import { groupBy } from "#base/collections";
import { realMs, type Moment } from "#base/time";
import { withCondition } from "#kube/conditions";
import { isTerminating } from "#kube/meta";
import { groupOf, namespaces, pods } from "#kube/resources";
import type { Namespace, NamespaceCondition, NamespaceStatus } from "#kube/types";
import { NAMESPACE_FINALIZER } from "#kube/well-known";
import { inOrder, remove, setStatus, together, update } from "../shared/actions.ts";
import { reconcile, synced, type Context, type Decision } from "../shared/context.ts";
import { deletableResources, type Inventory, type Item } from "../shared/inventory.ts";

/** No informer follows Events, so their going prompts no pass. */
const LOOK_AGAIN = realMs(10);

export interface Observed {
  readonly namespace: Namespace;
  /** As the server lists it, since a cache could lag. Each has only its metadata. */
  readonly content: readonly Item[];
}

function tally(names: readonly string[], phrase: string): string {
  const counts = [...groupBy(names, (name) => name)].map(
    ([name, { length }]) => `${name} ${phrase} ${length} resource instances`,
  );
  return counts.sort().join(", ");
}

function statusOf({ namespace, content }: Observed, now: Moment, failure?: string): NamespaceStatus {
  const kinds = tally(
    content.map(({ resource: { id, apiVersion } }) => (groupOf(apiVersion) ? id : `${id}.`)),
    "has",
  );
  const finalizers = tally(
    content.flatMap(({ object }) => object.metadata.finalizers ?? []),
    "in",
  );
  const fine = (reason: string, message: string): Omit<NamespaceCondition, "type"> => ({
    status: "False",
    reason,
    message,
  });
  const amiss = (reason: string, message: string): Omit<NamespaceCondition, "type"> => ({
    status: "True",
    reason,
    message,
  });
  const verdicts = {
    NamespaceDeletionDiscoveryFailure: fine("ResourcesDiscovered", "All resources successfully discovered"),
    NamespaceDeletionGroupVersionParsingFailure: fine(
      "ParsedGroupVersions",
      "All legacy kube types successfully parsed",
    ),
    NamespaceDeletionContentFailure: failure
      ? amiss("ContentDeletionFailed", `Failed to delete all resource types, 1 remaining: ${failure}`)
      : fine("ContentDeleted", "All content successfully deleted, may be waiting on finalization"),
    NamespaceContentRemaining: kinds
      ? amiss("SomeResourcesRemain", `Some resources are remaining: ${kinds}`)
      : fine("ContentRemoved", "All content successfully removed"),
    NamespaceFinalizersRemaining: finalizers
      ? amiss("SomeFinalizersRemain", `Some content in the namespace has finalizers remaining: ${finalizers}`)
      : fine("ContentHasNoFinalizers", "All content-preserving finalizers finished"),
  };
  const conditions = Object.entries(verdicts).reduce(
    (all, [type, verdict]) => withCondition(all, { type, ...verdict }, now.timestamp),
    namespace.status.conditions,
  );
  return { phase: "Terminating", conditions };
}

export function planDeletion({ namespace, content: everything }: Observed, now: Moment): Decision {
  // Pods go first, so that none outlives the policies and configuration that it runs under.
  const remainingPods = everything.filter(({ resource }) => resource.id === pods.id);
  const observed = { namespace, content: remainingPods.length > 0 ? remainingPods : everything };
  const deletions = observed.content
    .filter(({ object }) => !isTerminating(object))
    .map(({ resource, object }) => remove(resource, object, { propagationPolicy: "Background" }));
  if (deletions.length > 0) {
    const onRefused = (message: string): Decision["actions"] =>
      setStatus(namespaces, namespace, statusOf(observed, now, message));
    return { actions: [{ ...inOrder(together(deletions)), onRefused }], wakeIn: LOOK_AGAIN };
  }

  // Finalizing takes a second pass that also finds nothing, by when any create under way has landed.
  const report = setStatus(namespaces, namespace, statusOf(observed, now));
  if (report.length > 0 || everything.length > 0) return { actions: report };
  const finalizers = namespace.spec.finalizers?.filter((finalizer) => finalizer !== NAMESPACE_FINALIZER);
  return { actions: [update(namespaces, { ...namespace, spec: { finalizers } }, "finalize")] };
}

export async function startNamespaceDeletion(context: Context, inventory: Inventory): Promise<void> {
  const { api, informers } = context;
  const [all] = await synced(informers.of(namespaces), inventory);
  const emptying = (name: string): Namespace | undefined => {
    const namespace = all.get(name);
    return namespace && isTerminating(namespace) && namespace.spec.finalizers?.includes(NAMESPACE_FINALIZER)
      ? namespace
      : undefined;
  };
  async function contentOf(namespace: string): Promise<Item[]> {
    const resources = (await deletableResources(api)).filter(({ namespaced }) => namespaced);
    const lists = resources.map(async (resource) =>
      (await api.listMetadata(resource, { namespace })).map((object) => ({ resource, object })),
    );
    return (await Promise.all(lists)).flat();
  }
  reconcile<Observed>(context, {
    name: "namespace",
    kind: "Namespace",
    watch: (enqueue) =>
      inventory.onChange(({ object: { kind, metadata }, storedAtMs }) => {
        const name = kind === namespaces.kind ? metadata.name : metadata.namespace;
        if (name && emptying(name)) enqueue(name, storedAtMs);
      }),
    async observe(name) {
      const namespace = emptying(name);
      return namespace && { namespace, content: await contentOf(name) };
    },
    plan: planDeletion,
  });
}

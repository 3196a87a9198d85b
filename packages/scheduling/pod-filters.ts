// Runs the filter plugins for one pod.
// Upstream: pkg/scheduler/framework/runtime/framework.go.
import type { NodeFilter, Refusal } from "./plugins/plugin.ts";
import { FILTERS } from "./plugins/profile.ts";
import type { ClusterState } from "./state/cluster-state.ts";
import type { NodeInfo } from "./state/node-info.ts";
import type { PodInfo } from "./state/pod-info.ts";

/** A refusal, with the name of the plugin that gave it. */
export interface PluginRefusal extends Refusal {
  readonly plugin: string;
}

/** Adds a pod to a copy of a node (1), or removes one from it (-1). */
export type AddOrRemovePod = (other: PodInfo, sign: 1 | -1) => void;

/** All filter plugins, prepared for one pod. The result is valid until the cluster state changes. */
export class PodFilters {
  /** The refusal, if the pod can run on no node at all. */
  readonly podRefusal: PluginRefusal | undefined;
  /** The only nodes that could pass, if a plugin has named them. `others` is the refusal of every other node. */
  readonly eligibleNodes: { readonly names: ReadonlySet<string>; readonly others: PluginRefusal } | undefined;
  private readonly filters: { readonly plugin: string; readonly filter: NodeFilter }[] = [];

  constructor(
    readonly pod: PodInfo,
    private readonly state: ClusterState,
  ) {
    for (const { name: plugin, prepare } of FILTERS) {
      const filter = prepare(pod, state);
      if (!filter) continue;
      if ("podRefusal" in filter) {
        this.podRefusal = { plugin, reasons: [filter.podRefusal], resolvable: false };
        return;
      }
      this.filters.push({ plugin, filter });
      if (!filter.candidates) continue;
      const reasons = [`node(s) didn't satisfy plugin(s) [${plugin}]`];
      this.eligibleNodes ??= { names: filter.candidates, others: { plugin, reasons, resolvable: false } };
    }
  }

  /**
   * Runs the filters on a node, and returns undefined if the pod fits. The node need not be in the state, so
   * this also tells whether a new node would do. Nominated pods of equal or higher priority count as being on
   * the node. Since they may never arrive, the pod must also fit without them.
   */
  check(node: NodeInfo): PluginRefusal | undefined {
    if (this.podRefusal) return this.podRefusal;
    if (!this.state.hasNominations) return this.checkAsIs(node);
    const nominatedPods = this.state.nominatedPodsOn(node.name);
    if (nominatedPods.size === 0) return this.checkAsIs(node);
    const withNominatedPods = this.whatIf(node, (copy, move) => {
      for (const nominatedPod of nominatedPods) {
        if (nominatedPod.uid !== this.pod.uid && nominatedPod.priority >= this.pod.priority)
          move(nominatedPod, 1);
      }
      return this.checkAsIs(copy);
    });
    return withNominatedPods ?? this.checkAsIs(node);
  }

  /** Runs an experiment on a copy of the node, and leaves the filters as they were. */
  whatIf<T>(node: NodeInfo, experiment: (copy: NodeInfo, move: AddOrRemovePod) => T): T {
    const copy = { ...node, allocation: node.allocation.copy() };
    const undo: (() => void)[] = [];
    const adjustCounts: AddOrRemovePod = (other, sign) => {
      for (const { filter } of this.filters) filter.adjustCounts?.(other, node, sign);
    };
    try {
      return experiment(copy, (other, sign) => {
        if (sign === 1) copy.allocation.add(other);
        else copy.allocation.remove(other);
        adjustCounts(other, sign);
        undo.push(() => adjustCounts(other, sign === 1 ? -1 : 1));
      });
    } finally {
      // Later pods take over the counts.
      for (const step of undo) step();
    }
  }

  private checkAsIs(node: NodeInfo): PluginRefusal | undefined {
    for (const { plugin, filter } of this.filters) {
      const refusal = filter.check(node);
      if (refusal) return { plugin, reasons: refusal.reasons, resolvable: refusal.resolvable };
    }
    return undefined;
  }
}

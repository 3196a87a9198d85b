import type { NodeFilter, Refusal } from "./plugins/plugin.ts";
import { FILTERS } from "./plugins/profile.ts";
import type { ClusterState } from "./state/cluster-state.ts";
import type { NodeInfo } from "./state/node-info.ts";
import type { PodInfo } from "./state/pod-info.ts";

export interface Verdict extends Refusal {
  readonly plugin: string;
}

/** Changes a copy of a node: puts a pod on it (1) or takes one off (-1). */
export type Move = (other: PodInfo, sign: 1 | -1) => void;

/** Every filter, made ready for one pod. It holds for as long as the state does not change. */
export class PodFilters {
  /** Set if the pod can run nowhere. */
  readonly veto: Verdict | undefined;
  /** Set if only some nodes are worth a look; `others` is the verdict on the rest. */
  readonly shortlist: { readonly names: ReadonlySet<string>; readonly others: Verdict } | undefined;
  private readonly filters: { readonly plugin: string; readonly filter: NodeFilter }[] = [];

  constructor(
    readonly pod: PodInfo,
    private readonly state: ClusterState,
  ) {
    for (const { name: plugin, prepare } of FILTERS) {
      const filter = prepare(pod, state);
      if (!filter) continue;
      if ("veto" in filter) {
        this.veto = { plugin, reasons: [filter.veto], resolvable: false };
        return;
      }
      this.filters.push({ plugin, filter });
      if (!filter.candidates) continue;
      const reasons = [`node(s) didn't satisfy plugin(s) [${plugin}]`];
      this.shortlist ??= { names: filter.candidates, others: { plugin, reasons, resolvable: false } };
    }
  }

  /**
   * Undefined if the pod fits. The node need not be in the state, so this also tells whether a new
   * node would do. Room promised to a nominee of no lower priority is taken, but since the nominee
   * may never come, the pod must also fit without it.
   */
  check(node: NodeInfo): Verdict | undefined {
    if (this.veto) return this.veto;
    const nominees = this.state.nomineesOn(node.name);
    if (nominees.size === 0) return this.checkAsIs(node);
    const withNominees = this.whatIf(node, (copy, move) => {
      for (const nominee of nominees) {
        if (nominee.uid !== this.pod.uid && nominee.priority >= this.pod.priority) move(nominee, 1);
      }
      return this.checkAsIs(copy);
    });
    return withNominees ?? this.checkAsIs(node);
  }

  /** Runs an experiment on a copy of the node, and leaves the filters as they were. */
  whatIf<T>(node: NodeInfo, experiment: (copy: NodeInfo, move: Move) => T): T {
    const copy = { ...node, load: node.load.copy() };
    const undo: (() => void)[] = [];
    const suppose: Move = (other, sign) => {
      for (const { filter } of this.filters) filter.suppose?.(other, node, sign);
    };
    const outcome = experiment(copy, (other, sign) => {
      if (sign === 1) copy.load.add(other);
      else copy.load.remove(other);
      suppose(other, sign);
      undo.push(() => suppose(other, sign === 1 ? -1 : 1));
    });
    for (const step of undo) step();
    return outcome;
  }

  private checkAsIs(node: NodeInfo): Verdict | undefined {
    for (const { plugin, filter } of this.filters) {
      const refusal = filter.check(node);
      if (refusal) return { plugin, reasons: refusal.reasons, resolvable: refusal.resolvable };
    }
    return undefined;
  }
}

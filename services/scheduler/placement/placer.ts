import type { Random } from "#base/random";
import { highest } from "#scheduling/plugins/plugin";
import { SCORERS } from "#scheduling/plugins/profile";
import { PodFilters, type Verdict } from "#scheduling/pod-filters";
import type { ClusterState } from "#scheduling/state/cluster-state";
import type { NodeInfo } from "#scheduling/state/node-info";
import type { PodInfo } from "#scheduling/state/pod-info";
import { countReasons, unavailable, vetoed, withPreemptionFailure } from "./messages.ts";
import { planPreemption, type Preemption } from "./preemption.ts";

/** The nodes that fit, and their weighted scores in the same order. */
export interface Ranking {
  readonly nodes: readonly NodeInfo[];
  readonly totals: readonly number[];
  readonly byPlugin: readonly { readonly plugin: string; readonly scores: readonly number[] }[];
}

interface Examined {
  /** Why each node that was looked at, and refused, was. */
  readonly verdicts: ReadonlyMap<string, Verdict>;
}

export interface Placed extends Examined {
  readonly type: "placed";
  readonly nodeName: string;
  readonly ranking: Ranking;
}

export interface Unschedulable extends Examined {
  readonly type: "unschedulable";
  readonly message: string;
  /** Absent when there are no nodes, or the pod can run on none whatever they hold. */
  readonly preemption?: Preemption;
}

const ALWAYS_SCORED_NODES = 100;

/** The search stops at this many nodes that fit: half of a small cluster, down to 5% of a huge one. */
export function nodesToFind(nodeCount: number): number {
  const percentage = Math.max(5, 50 - Math.floor(nodeCount / 125));
  return Math.max(ALWAYS_SCORED_NODES, Math.floor((nodeCount * percentage) / 100));
}

/** Decides where a pod should run. It reads the state and never changes it. */
export class Placer {
  /** Each search starts where the last one stopped, so that every node gets its turn. */
  private cursor = 0;

  constructor(
    private readonly state: ClusterState,
    private readonly random: Random,
  ) {}

  decide(pod: PodInfo): Placed | Unschedulable {
    const { state } = this;
    const verdicts = new Map<string, Verdict>();
    if (state.nodes.length === 0) {
      return { type: "unschedulable", message: "no nodes available to schedule pods", verdicts };
    }
    const filters = new PodFilters(pod, state);
    const ranking = this.rank(pod, this.search(filters, verdicts));
    const best = highest(ranking.totals);
    const tied = ranking.nodes.filter((_, index) => ranking.totals[index] === best);
    const chosen = tied[tied.length > 1 ? this.random.below(tied.length) : 0];
    return chosen
      ? { type: "placed", nodeName: chosen.name, ranking, verdicts }
      : this.explain(filters, verdicts);
  }

  private search(filters: PodFilters, verdicts: Map<string, Verdict>): NodeInfo[] {
    const { state } = this;
    const nominated = state.node(state.nominationOf(filters.pod.uid)?.nodeName ?? "");
    if (nominated && !filters.check(nominated)) return [nominated];

    const { shortlist } = filters;
    const nodes = shortlist ? [...shortlist.names].flatMap((name) => state.node(name) ?? []) : state.nodes;
    const enough = nodesToFind(nodes.length);
    const fitting: NodeInfo[] = [];
    let seen = 0;
    for (; seen < nodes.length && fitting.length < enough; seen++) {
      const node = nodes[(this.cursor + seen) % nodes.length] as NodeInfo;
      const verdict = filters.check(node);
      if (verdict) verdicts.set(node.name, verdict);
      else fitting.push(node);
    }
    this.cursor = (this.cursor + seen) % state.nodes.length;
    return fitting;
  }

  private rank(pod: PodInfo, nodes: readonly NodeInfo[]): Ranking {
    const byPlugin = (nodes.length > 1 ? SCORERS : []).flatMap(({ name, weight, score }) => {
      const scores = score(pod, nodes, this.state)?.map((value) => value * weight);
      return scores ? [{ plugin: name, scores }] : [];
    });
    const totals = nodes.map((_, index) =>
      byPlugin.reduce((sum, { scores }) => sum + (scores[index] ?? 0), 0),
    );
    return { nodes, totals, byPlugin };
  }

  private explain(filters: PodFilters, verdicts: Map<string, Verdict>): Unschedulable {
    const { state } = this;
    const { veto, shortlist } = filters;
    if (veto) return { type: "unschedulable", message: vetoed(state.nodes.length, veto.reasons), verdicts };
    if (shortlist) {
      for (const { name } of state.nodes) if (!verdicts.has(name)) verdicts.set(name, shortlist.others);
    }
    const reasons = [...verdicts.values()].flatMap((verdict) => verdict.reasons);
    const refused = unavailable(state.nodes.length, countReasons(reasons));
    const preemption = planPreemption(filters, verdicts, state, this.random);
    const message = preemption.type === "found" ? refused : withPreemptionFailure(refused, preemption.why);
    return { type: "unschedulable", message, verdicts, preemption };
  }
}

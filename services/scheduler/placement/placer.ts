// Upstream: pkg/scheduler/schedule_one.go.
import type { Random } from "#base/random";
import { maxOf } from "#scheduling/plugins/plugin";
import { SCORERS } from "#scheduling/plugins/profile";
import { PodFilters, type PluginRefusal } from "#scheduling/pod-filters";
import type { ClusterState } from "#scheduling/state/cluster-state";
import type { NodeInfo } from "#scheduling/state/node-info";
import type { PodInfo } from "#scheduling/state/pod-info";
import { countReasons, unavailable, podRefusalMessage, withPreemptionFailure } from "./messages.ts";
import { planPreemption, type Preemption } from "./preemption.ts";

/** The nodes that fit, and their scores in the same order. The totals are weighted. */
export interface Ranking {
  readonly nodes: readonly NodeInfo[];
  readonly totals: readonly number[];
  readonly byPlugin: readonly {
    readonly plugin: string;
    readonly weight: number;
    readonly scores: readonly number[];
  }[];
}

interface Examined {
  /** The refusal of each node that was examined and refused, by node name. */
  readonly refusals: ReadonlyMap<string, PluginRefusal>;
}

export interface Placed extends Examined {
  readonly type: "placed";
  readonly nodeName: string;
  readonly ranking: Ranking;
  /** The number of nodes with the best total. */
  readonly tied: number;
}

export interface Unschedulable extends Examined {
  readonly type: "unschedulable";
  readonly message: string;
  /**
   * The result of trying preemption. Absent if there are no nodes, or the pod could run on none even if it were
   * empty.
   */
  readonly preemption?: Preemption;
}

const ALWAYS_SCORED_NODES = 100;

/** The number of feasible nodes at which the search stops: half of a small cluster, down to 5% of a huge one. */
export function nodesToFind(nodeCount: number): number {
  const percentage = Math.max(5, 50 - Math.floor(nodeCount / 125));
  return Math.max(ALWAYS_SCORED_NODES, Math.floor((nodeCount * percentage) / 100));
}

/** Decides where a pod should run. It reads the state and never changes it. */
export class Placer {
  /**
   * The position at which the last search stopped and the next starts, so that every node is examined equally
   * often.
   */
  private cursor = 0;

  constructor(
    private readonly state: ClusterState,
    private readonly random: Random,
  ) {}

  decide(pod: PodInfo): Placed | Unschedulable {
    const { state } = this;
    const refusals = new Map<string, PluginRefusal>();
    if (state.nodes.length === 0) {
      return { type: "unschedulable", message: "no nodes available to schedule pods", refusals };
    }
    const filters = new PodFilters(pod, state);
    const ranking = this.rank(pod, this.search(filters, refusals));
    const best = maxOf(ranking.totals);
    const tied = ranking.nodes.filter((_, index) => ranking.totals[index] === best);
    const chosen = tied[tied.length > 1 ? this.random.below(tied.length) : 0];
    return chosen
      ? { type: "placed", nodeName: chosen.name, ranking, tied: tied.length, refusals }
      : this.explain(filters, refusals);
  }

  private search(filters: PodFilters, refusals: Map<string, PluginRefusal>): NodeInfo[] {
    const { state } = this;
    const nominated = state.node(state.nominationOf(filters.pod.uid)?.nodeName ?? "");
    if (nominated && !filters.check(nominated)) return [nominated];

    const { eligibleNodes } = filters;
    const nodes = eligibleNodes
      ? [...eligibleNodes.names].flatMap((name) => state.node(name) ?? [])
      : state.nodes;
    const enough = nodesToFind(nodes.length);
    const fitting: NodeInfo[] = [];
    let seen = 0;
    for (; seen < nodes.length && fitting.length < enough; seen++) {
      const node = nodes[(this.cursor + seen) % nodes.length] as NodeInfo;
      const refusal = filters.check(node);
      if (refusal) refusals.set(node.name, refusal);
      else fitting.push(node);
    }
    this.cursor = (this.cursor + seen) % state.nodes.length;
    return fitting;
  }

  private rank(pod: PodInfo, nodes: readonly NodeInfo[]): Ranking {
    const totals = nodes.map(() => 0);
    const byPlugin: Ranking["byPlugin"][number][] = [];
    for (const { name, weight, score } of nodes.length > 1 ? SCORERS : []) {
      const scores = score(pod, nodes, this.state);
      if (!scores) continue;
      for (let index = 0; index < scores.length; index++)
        totals[index] = (totals[index] ?? 0) + (scores[index] ?? 0) * weight;
      byPlugin.push({ plugin: name, weight, scores });
    }
    return { nodes, totals, byPlugin };
  }

  private explain(filters: PodFilters, refusals: Map<string, PluginRefusal>): Unschedulable {
    const { state } = this;
    const { podRefusal, eligibleNodes } = filters;
    if (podRefusal)
      return {
        type: "unschedulable",
        message: podRefusalMessage(state.nodes.length, podRefusal.reasons),
        refusals,
      };
    if (eligibleNodes) {
      for (const { name } of state.nodes) if (!refusals.has(name)) refusals.set(name, eligibleNodes.others);
    }
    const reasons = [...refusals.values()].flatMap((refusal) => refusal.reasons);
    const refused = unavailable(state.nodes.length, countReasons(reasons));
    const preemption = planPreemption(filters, refusals, state, this.random);
    const message = preemption.type === "found" ? refused : withPreemptionFailure(refused, preemption.why);
    return { type: "unschedulable", message, refusals, preemption };
  }
}

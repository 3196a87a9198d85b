import type { Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { KeyedMutex } from "#base/keyed-mutex";
import { realMs } from "#base/time";
import { sameJson } from "#kube/meta";
import { replaceTable, type NetworkNamespace } from "#netfilter/network-namespace";
import type { Delay } from "../../delay-line/frames.ts";
import { MAX_DELAY_QUEUES } from "./detours.ts";
import type { Flow } from "./flows.ts";
import { countsIn, LIST_TABLE, TABLE_NAME, tableScript, type PairCount } from "./nft-table.ts";
import { delayStepsOf, keyOfDelay, rateQueuesOf, type RateQueue } from "./queue-plan.ts";
import { QueueSet, type Queues, type QueueTraits } from "./queues.ts";
import { RATE_TRAITS, RateQueues } from "./rate-queues.ts";

const DELAY_TRAITS: QueueTraits<Delay> = {
  keyOf: keyOfDelay,
  drainMs: ({ delayMs, jitterMs }) => delayMs + jitterMs + 2000,
  maxCount: MAX_DELAY_QUEUES,
};

/** Without this, all but six refusals a second would be left unsent, and their clients would time out instead. */
const UNLIMITED_ICMP = ["sh", "-c", "echo 0 >/proc/sys/net/ipv4/icmp_ratelimit"];

const ruleIdsIn = (flows: readonly Flow[]): Set<number> =>
  new Set(flows.flatMap(({ ruleId }) => ruleId ?? []));

/** The faults on traffic in one network namespace. While there is none, the namespace has no table, device or route. */
export class NamespaceFaults {
  private flows: readonly Flow[] = [];
  private hasTable = false;
  private readonly delays: QueueSet<Delay>;
  private readonly rates: QueueSet<RateQueue>;
  /** The kernel's counts at the last reading, by rule and then by pair of addresses. */
  private readonly lastCounts = new Map<number, Map<string, number>>();
  private readonly mutex = new KeyedMutex();
  private cleanUpTimer: Timer | undefined;

  constructor(
    private readonly namespace: NetworkNamespace,
    private readonly ownAddresses: readonly string[],
    delayQueues: Queues<Delay>,
    private readonly deps: Pick<ComponentDeps, "clock" | "log">,
  ) {
    this.delays = new QueueSet(delayQueues, DELAY_TRAITS);
    this.rates = new QueueSet(new RateQueues(namespace), RATE_TRAITS);
  }

  /** Replaces the flows in one step, as packets see it. After a failure the namespace has none. */
  apply(flows: readonly Flow[]): Promise<void> {
    return this.mutex.runExclusive(async () => {
      if (sameJson(flows, this.flows)) return;
      try {
        await this.program(flows);
      } catch (error) {
        await this.removeAll();
        throw error;
      }
    });
  }

  /** Ends every flow at once, and loses the packets that wait. It also works on a namespace that is gone. */
  clear(): Promise<void> {
    return this.mutex.runExclusive(() => this.removeAll());
  }

  /** The packets that rules have struck since the last call. */
  takeCounts(): Promise<PairCount[]> {
    return this.mutex.runExclusive(async () => {
      if (ruleIdsIn(this.flows).size === 0) return [];
      return countsIn(await this.namespace.nft(LIST_TABLE, ["--json"])).flatMap((count) => {
        const last = this.lastCounts.get(count.ruleId) ?? new Map<string, number>();
        const pair = `${count.peerIp} ${count.targetIp}`;
        const packets = count.packets - (last.get(pair) ?? 0);
        this.lastCounts.set(count.ruleId, last.set(pair, count.packets));
        return packets > 0 ? { ...count, packets } : [];
      });
    });
  }

  private async program(flows: readonly Flow[]): Promise<void> {
    const { namespace, ownAddresses, delays, rates } = this;
    const delaySteps = delayStepsOf(flows);
    const wantedDelays = [...delaySteps.values()].flat().map(({ after }) => after);
    const wantedRates = flows.flatMap(rateQueuesOf);
    await delays.ensure(wantedDelays);
    await rates.ensure(wantedRates);
    if (flows.some(({ action }) => action.type === "refuse")) await namespace.run(UNLIMITED_ICMP);

    const ruleIds = ruleIdsIn(flows);
    const endedRuleIds = [...ruleIdsIn(this.flows)].filter((id) => !ruleIds.has(id));
    this.hasTable = true;
    await namespace.nft(
      tableScript({
        flows,
        delaySteps,
        delayQueueOf: (delay) => delays.numberOf(delay),
        rateQueueOf: (queue) => rates.numberOf(queue),
        ownAddresses,
        endedRuleIds,
      }),
    );
    this.flows = flows;
    for (const id of endedRuleIds) this.lastCounts.delete(id);
    const nowMs = this.deps.clock.monotonicMs();
    delays.keepOnly(wantedDelays, nowMs);
    rates.keepOnly(wantedRates, nowMs);
    await this.cleanUp(nowMs);
  }

  /** Removes the queues that have drained, and the table once no packet can return from one. */
  private async cleanUp(nowMs: number): Promise<void> {
    const { clock, log } = this.deps;
    this.cleanUpTimer?.cancel();
    await this.delays.removeEmpty(nowMs);
    await this.rates.removeEmpty(nowMs);
    if (this.hasTable && this.flows.length + this.delays.size + this.rates.size === 0) {
      this.hasTable = false;
      await this.namespace.nft(replaceTable(TABLE_NAME));
    }
    const nextMs = Math.min(this.delays.nextEmptyAtMs, this.rates.nextEmptyAtMs);
    if (nextMs === Infinity) return;
    this.cleanUpTimer = clock.after(realMs(nextMs - nowMs), () => {
      this.mutex
        .runExclusive(() => this.cleanUp(clock.monotonicMs()))
        .catch((err: unknown) => log.warn({ err }, "cannot remove what a fault on traffic left"));
    });
  }

  private async removeAll(): Promise<void> {
    this.flows = [];
    this.lastCounts.clear();
    await this.cleanUp(Infinity).catch((err: unknown) =>
      this.deps.log.debug({ err }, "cannot clear the faults of a namespace"),
    );
  }
}

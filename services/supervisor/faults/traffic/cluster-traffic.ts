import type { ComponentDeps } from "#base/component-deps";
import { messageOf, UserError } from "#base/errors";
import { realMs } from "#base/time";
import type { NetworkNamespace } from "#netfilter/network-namespace";
import { findDelayMechanism, requireRateLimits, type DelayMechanism } from "#netfilter/shaping";
import { nodeIp, podGatewayIp } from "#protocol/names/network";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import type { Delay } from "../../delay-line/frames.ts";
import type { BootedNode, ClusterNetworks } from "../../machines/machines.ts";
import type { Flow } from "./flows.ts";
import { NamespaceFaults } from "./namespace-faults.ts";
import { NetemQueues } from "./netem-queues.ts";
import type { PairCount } from "./nft-table.ts";
import type { Queues } from "./queues.ts";
import { TunQueues } from "./tun-queues.ts";

/** The namespace of a node that is being killed fails a moment before the node is known to be off. */
const RETRY_DELAY = realMs(500);

export interface ClusterTrafficDeps extends Pick<ComponentDeps, "clock" | "log"> {
  readonly distDirectory: string;
  /** Called when a namespace has lost its flows, and needs them again. */
  readonly onLoss: () => void;
}

/** A booted node, or undefined for the control plane. */
type Place = BootedNode | undefined;

/** The faults on traffic in all of a cluster's network namespaces. The caller makes one call to `apply` at a time. */
export class ClusterTraffic {
  private readonly byPlace = new Map<Place, NamespaceFaults>();
  private mechanism: DelayMechanism | undefined;

  constructor(
    private readonly networks: ClusterNetworks,
    private readonly deps: ClusterTrafficDeps,
  ) {}

  /** Whether a delay has been asked for on a kernel that has no netem. */
  get hasUsedDelayLine(): boolean {
    return this.mechanism === "tun";
  }

  /** Whether any namespace has had a flow. */
  get isInUse(): boolean {
    return this.byPlace.size > 0;
  }

  /** Throws a `UserError` unless this machine can delay packets. It must have passed before a flow delays any. */
  async requireDelays(): Promise<void> {
    const namespace = await this.networks.controlPlane();
    this.mechanism ??= await findDelayMechanism((command) => namespace.run(command));
  }

  async requireRateLimits(): Promise<void> {
    const namespace = await this.networks.controlPlane();
    await requireRateLimits((command) => namespace.run(command));
  }

  /** `flowsAt` is given a node, or undefined for the control plane. */
  async apply(flowsAt: (node: NodeConfig | undefined) => readonly Flow[]): Promise<void> {
    const gone = [...this.byPlace.keys()].filter((place) => !this.exists(place));
    await Promise.all(gone.map((place) => this.forget(place)));
    const places = [undefined, ...this.networks.nodes];
    const outcomes = await Promise.allSettled(
      places.map((place) => this.applyAt(place, flowsAt(place?.node))),
    );
    const failure = outcomes.find((outcome) => outcome.status === "rejected");
    if (failure) throw new UserError(`cannot apply the faults on traffic: ${messageOf(failure.reason)}`);
  }

  /** The packets that rules have struck since the last call. A namespace that does not answer gives its own later. */
  async takeCounts(): Promise<PairCount[]> {
    const outcomes = await Promise.allSettled([...this.byPlace.values()].map((each) => each.takeCounts()));
    return outcomes.flatMap((outcome) => {
      if (outcome.status === "fulfilled") return outcome.value;
      this.deps.log.warn(
        { reason: messageOf(outcome.reason) },
        "cannot count the packets that faults struck",
      );
      return [];
    });
  }

  async close(): Promise<void> {
    await Promise.all([...this.byPlace.keys()].map((place) => this.forget(place)));
  }

  private exists(place: Place): boolean {
    return place === undefined || this.networks.nodes.includes(place);
  }

  private async forget(place: Place): Promise<void> {
    const faults = this.byPlace.get(place);
    this.byPlace.delete(place);
    await faults?.clear();
  }

  private async applyAt(place: Place, flows: readonly Flow[]): Promise<void> {
    if (flows.length === 0 && !this.byPlace.has(place)) return;
    const faults = this.byPlace.get(place) ?? (await this.create(place));
    try {
      await faults.apply(flows);
    } catch (error) {
      this.deps.log.warn(
        { node: place?.node.name, reason: messageOf(error) },
        "cannot apply faults; trying again",
      );
      await this.deps.clock.sleep(RETRY_DELAY);
      if (this.exists(place)) await faults.apply(flows);
    }
  }

  private async create(place: Place): Promise<NamespaceFaults> {
    const namespace = place?.namespace ?? (await this.networks.controlPlane());
    const ownAddresses = place ? [nodeIp(place.node.index), podGatewayIp(place.node.index)] : [];
    const onDeath = (cause: string): void => {
      this.deps.log.warn({ node: place?.node.name, cause }, "a delay line died; restarting it");
      void faults.clear().then(this.deps.onLoss);
    };
    const faults = new NamespaceFaults(
      namespace,
      ownAddresses,
      this.delayQueuesIn(namespace, onDeath),
      this.deps,
    );
    this.byPlace.set(place, faults);
    return faults;
  }

  /** The mechanism is not looked for until a delay is asked for, which may be after other faults. */
  private delayQueuesIn(namespace: NetworkNamespace, onDeath: (cause: string) => void): Queues<Delay> {
    const byMechanism: Record<DelayMechanism, Queues<Delay>> = {
      netem: new NetemQueues(namespace),
      tun: new TunQueues(namespace, this.deps.distDirectory, onDeath),
    };
    const chosen = (): Queues<Delay> => byMechanism[this.mechanism ?? "netem"];
    return { add: (queues) => chosen().add(queues), remove: (...args) => chosen().remove(...args) };
  }
}

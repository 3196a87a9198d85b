import { groupBy, SetsByKey, sum } from "#base/collections";
import { targetOfPod } from "#faults/pod-targets";
import { sameJson } from "#kube/meta";
import type { ChangeHandler } from "#record/recorder/recorder";
import { objectOfKey } from "../keys.ts";
import { countsOf, hasEnded, totalIn, WORST_FIRST, type Counts, type PodState } from "../pod-states.ts";
import type * as page from "../protocol.ts";
import { MAX_NODE_CARDS, MAX_SHOWN_PODS, NO_NODE } from "../protocol.ts";
import { withConcern, type Concern } from "./findings.ts";
import { losesPods, nodeHealth, podsHealth, podStateOf, workloadHealth } from "./health.ts";
import type { NodeSummary, OwnerSummary, PodSummary, RevisionSummary } from "./summaries.ts";
import type { NodeProcesses } from "./processes.ts";
import { RowTable } from "./row-table.ts";

const MAX_LISTED_PODS = 250;
/** A pod that crashes again and again may be ready in between, so it is marked for this long after each restart. */
const JUST_RESTARTED_MS = 30_000;
const NO_AMOUNT: page.Amount = { cpu: 0, memory: 0 };

/** What a node's runtime says of a pod's containers. */
export interface ContainerFacts {
  readonly injected: readonly string[];
  readonly hasStandIn: boolean;
}

/** The keys whose values differ between two maps. */
const changedKeys = <V>(before: ReadonlyMap<string, V>, after: ReadonlyMap<string, V>): string[] =>
  [...new Set([...before.keys(), ...after.keys()])].filter(
    (key) => !sameJson(before.get(key), after.get(key)),
  );

const totalOf = (amounts: readonly page.Amount[]): page.Amount => ({
  cpu: sum(amounts, ({ cpu }) => cpu),
  memory: sum(amounts, ({ memory }) => memory),
});

/**
 * Sets or deletes an entry. A relist can report a new object before the deletion of an old one with the same name, so
 * only the very object that is held is deleted.
 */
export function replace<V>(
  map: Map<string, V>,
  key: string,
  before: V | undefined,
  after: V | undefined,
): void {
  if (after) map.set(key, after);
  else if (map.get(key) === before) map.delete(key);
}

/** The cluster as the page shows it. A change recomputes only the rows of its node and its workload. */
export class PageModel {
  readonly pods = new Map<string, PodSummary>();
  readonly owners = new Map<string, OwnerSummary>();
  /** What `why` has found, by the key of each object. */
  concerns: ReadonlyMap<string, Concern> = new Map();
  /** Whether every kind has been read once. */
  isListed = false;
  onChange = (): void => {};

  private readonly nodes = new Map<string, NodeSummary>();
  private readonly hpas = new Map<string, page.HpaSummary>();
  private readonly revisions = new Map<string, RevisionSummary>();
  private readonly podsByNode = new SetsByKey<PodSummary>();
  private readonly podsByOwner = new SetsByKey<PodSummary>();
  private readonly children = new SetsByKey<OwnerSummary>();
  private readonly justRestarted = new Set<PodSummary>();
  private nowMs = 0;
  private containerFacts: ReadonlyMap<string, ContainerFacts> = new Map();
  private trafficFaults: ReadonlyMap<string, readonly string[]> = new Map();
  private lostNodes: ReadonlySet<string> = new Set();
  private services: ReadonlyMap<string, page.ServiceRow> = new Map();
  private links: ReadonlyMap<string, page.LinkRow> = new Map();
  private nodeProcesses: ReadonlyMap<string, NodeProcesses> = new Map();
  private usage: ReadonlyMap<string, page.Amount> = new Map();
  private overview: page.Overview | undefined;
  private sent: Pick<page.Update, "overview" | "summarized"> = { summarized: false };

  readonly tables = {
    nodes: new RowTable((name) => this.nodeRow(name)),
    pods: new RowTable((uid) => {
      const pod = this.summarized ? undefined : this.pods.get(uid);
      return pod && this.podRow(pod);
    }),
    workloads: new RowTable((key) => this.workloadRow(key)),
    services: new RowTable((key) => this.services.get(key)),
    links: new RowTable((key) => this.links.get(key)),
  };

  readonly setPod: ChangeHandler<PodSummary> = (before, after) => {
    if (before) {
      this.pods.delete(before.uid);
      this.podsByNode.delete(before.node, before);
      this.podsByOwner.delete(before.owner, before);
      this.justRestarted.delete(before);
    }
    if (after) {
      this.pods.set(after.uid, after);
      this.podsByNode.add(after.node, after);
      this.podsByOwner.add(after.owner, after);
      if (this.isRecent(after.restartedAtMs)) this.justRestarted.add(after);
    }
    this.invalidatePods([before, after].flatMap((pod) => pod ?? []));
  };

  readonly setOwner: ChangeHandler<OwnerSummary> = (before, after) => {
    const key = (after ?? before)?.key ?? "";
    replace(this.owners, key, before, after);
    if (before?.owner) this.children.delete(before.owner, before);
    if (after?.owner) this.children.add(after.owner, after);
    for (const each of [key, before?.owner, after?.owner]) this.tables.workloads.invalidate(each);
    if (!before || !after || before.revision !== after.revision || before.owner !== after.owner) {
      for (const child of this.children.get(key)) this.tables.workloads.invalidate(child.key);
      this.invalidatePodsOf(key);
    }
    this.onChange();
  };

  readonly setRevision: ChangeHandler<RevisionSummary> = (before, after) => {
    const { key = "", owner = "" } = after ?? before ?? {};
    replace(this.revisions, key, before, after);
    this.invalidatePodsOf(owner);
    this.onChange();
  };

  readonly setNode = this.changeHandlerFor(this.nodes, this.tables.nodes, ({ name }: NodeSummary) => name);
  readonly setHpa = this.changeHandlerFor(
    this.hpas,
    this.tables.workloads,
    ({ key }: page.HpaSummary & { key: string }) => key,
  );

  setListed(): void {
    this.isListed = true;
    for (const name of this.tables.nodes.rows.keys()) this.tables.nodes.invalidate(name);
    for (const { key } of this.owners.values()) this.tables.workloads.invalidate(key);
    for (const { owner } of this.pods.values()) this.tables.workloads.invalidate(owner);
    this.onChange();
  }

  setTime(nowMs: number): void {
    this.nowMs = nowMs;
    const settled = [...this.justRestarted].filter(({ restartedAtMs }) => !this.isRecent(restartedAtMs));
    for (const pod of settled) this.justRestarted.delete(pod);
    this.invalidatePods(settled);
  }

  setOverview(overview: page.Overview): void {
    this.overview = overview;
    this.onChange();
  }

  setNodeProcesses(nodeProcesses: ReadonlyMap<string, NodeProcesses>): void {
    const changed = changedKeys(this.nodeProcesses, nodeProcesses);
    this.nodeProcesses = nodeProcesses;
    this.lostNodes = new Set(
      [...nodeProcesses].flatMap(([name, { problems }]) => (losesPods(problems) ? name : [])),
    );
    for (const name of changed) this.tables.nodes.invalidate(name);
    this.invalidatePods(changed.flatMap((name) => this.podsOn(name)));
  }

  setUsage(usage: ReadonlyMap<string, page.Amount>): void {
    for (const name of changedKeys(this.usage, usage)) this.tables.nodes.invalidate(name);
    this.usage = usage;
    this.onChange();
  }

  /** `facts` are by the pods' UIDs. */
  setContainerFacts(facts: ReadonlyMap<string, ContainerFacts>): void {
    const changed = changedKeys(this.containerFacts, facts);
    this.containerFacts = facts;
    this.invalidatePods(changed.flatMap((uid) => this.pods.get(uid) ?? []));
  }

  /** `faults` are those on all traffic to each pod, by the pod's name as a fault's target. */
  setTrafficFaults(faults: ReadonlyMap<string, readonly string[]>): void {
    const changed = new Set(changedKeys(this.trafficFaults, faults));
    this.trafficFaults = faults;
    if (changed.size > 0)
      this.invalidatePods([...this.pods.values()].filter((pod) => changed.has(targetOfPod(pod))));
  }

  setConcerns(concerns: ReadonlyMap<string, Concern>): void {
    for (const key of changedKeys(this.concerns, concerns)) this.tables.workloads.invalidate(key);
    this.concerns = concerns;
    this.onChange();
  }

  setTraffic(services: ReadonlyMap<string, page.ServiceRow>, links: ReadonlyMap<string, page.LinkRow>): void {
    for (const key of [...this.services.keys(), ...services.keys()]) this.tables.services.invalidate(key);
    for (const key of [...this.links.keys(), ...links.keys()]) this.tables.links.invalidate(key);
    this.services = services;
    this.links = links;
    this.onChange();
  }

  /** The changes since the last call, or undefined if there are none. */
  changes(): page.Update | undefined {
    const { overview, summarized, sent, tables } = this;
    if (summarized !== sent.summarized) {
      for (const uid of (summarized ? tables.pods.rows : this.pods).keys()) tables.pods.invalidate(uid);
      for (const { owner } of this.pods.values()) tables.workloads.invalidate(owner);
    }
    const update = {
      overview: sameJson(overview, sent.overview) ? undefined : overview,
      summarized: summarized === sent.summarized ? undefined : summarized,
      nodes: tables.nodes.changes(),
      pods: tables.pods.changes(),
      workloads: tables.workloads.changes(),
      services: tables.services.changes(),
      links: tables.links.changes(),
    };
    this.sent = { overview, summarized };
    return Object.values(update).some((part) => part !== undefined) ? update : undefined;
  }

  /** All rows, as of the last call of `changes`. */
  snapshot(): page.Update {
    const tables = Object.entries(this.tables).map(
      ([name, { rows }]) => [name, Object.fromEntries<unknown>(rows)] as const,
    );
    return { ...this.sent, ...Object.fromEntries(tables) };
  }

  stateOf(pod: PodSummary): PodState {
    return podStateOf(pod.state, {
      isOnLostNode: this.lostNodes.has(pod.node),
      injected: this.containerFacts.get(pod.uid)?.injected,
      trafficFaults: this.trafficFaultsOf(pod),
      hasJustRestarted: this.justRestarted.has(pod),
    });
  }

  isHollow({ node }: PodSummary): boolean {
    return this.nodes.get(node)?.hollow ?? false;
  }

  podRow(pod: PodSummary): page.PodRow {
    const { owner, revisionHash, requests, ip, restartedAtMs, ...row } = pod;
    const revision =
      this.owners.get(owner)?.revision ?? this.revisions.get(`${owner} ${revisionHash}`)?.revision;
    const faults = this.faultsOf(pod);
    return {
      ...row,
      state: this.stateOf(pod),
      faults: faults.length > 0 ? faults : undefined,
      workload: this.workloadOf(owner),
      revision,
    };
  }

  podsOn(node: string): PodSummary[] {
    return [...this.podsByNode.get(node)];
  }

  /** The pods of a workload, or the one pod that the key names. */
  podsOf(key: string): PodSummary[] {
    const { kind, namespace, name } = objectOfKey(key);
    if (kind === "Pod" && this.podsByOwner.get(key).size === 0)
      return [...this.pods.values()].filter((pod) => pod.name === name && pod.namespace === namespace);
    return this.podsOwnedBy(key);
  }

  /** The least healthy of these pods. */
  listOf(pods: readonly PodSummary[]): page.PodList {
    const byState = groupBy(pods, (pod) => this.stateOf(pod));
    const worst = WORST_FIRST.flatMap((state) =>
      (byState.get(state) ?? []).slice(0, MAX_LISTED_PODS).sort((a, b) => a.name.localeCompare(b.name)),
    );
    return { pods: worst.slice(0, MAX_LISTED_PODS).map((pod) => this.podRow(pod)), total: pods.length };
  }

  /** A workload's pods, grouped by their ReplicaSet or Job, with the newest revision first. */
  podGroupsOf(key: string): page.PodGroup[] {
    const own = this.listOf([...this.podsByOwner.get(key)]);
    const below = [...this.children.get(key)]
      .sort((a, b) => (b.revision ?? 0) - (a.revision ?? 0) || b.name.localeCompare(a.name))
      .map(({ key, kind, name, desired, revision }) => ({
        owner: { kind, name, desired, revision },
        ...this.listOf([...this.podsByOwner.get(key)]),
      }));
    return own.total > 0 ? [own, ...below] : below;
  }

  /** The key of the topmost known owner, or else the key that was given. Built-in controllers nest at most two deep. */
  workloadOf(ownerKey: string | undefined): string | undefined {
    const owner = this.owners.get(ownerKey ?? "");
    return (this.owners.get(owner?.owner ?? "") ?? owner)?.key ?? ownerKey;
  }

  /** The owners that no other known owner owns. */
  get workloads(): OwnerSummary[] {
    return [...this.owners.values()].filter(({ key }) => this.workloadOf(key) === key);
  }

  get summarized(): boolean {
    return this.pods.size > MAX_SHOWN_PODS || this.nodes.size > MAX_NODE_CARDS;
  }

  private changeHandlerFor<V, W extends V>(
    map: Map<string, V>,
    table: Pick<RowTable<unknown>, "invalidate">,
    keyOf: (value: W) => string,
  ): ChangeHandler<W> {
    return (before, after) => {
      if (before) replace(map, keyOf(before), before, undefined);
      if (after) map.set(keyOf(after), after);
      for (const value of [before, after]) table.invalidate(value && keyOf(value));
      this.onChange();
    };
  }

  private isRecent(restartedAtMs = -Infinity): boolean {
    return this.nowMs - restartedAtMs < JUST_RESTARTED_MS;
  }

  private trafficFaultsOf(pod: PodSummary): readonly string[] | undefined {
    return this.trafficFaults.size > 0 ? this.trafficFaults.get(targetOfPod(pod)) : undefined;
  }

  private faultsOf(pod: PodSummary): string[] {
    const injected = this.containerFacts.get(pod.uid)?.injected ?? [];
    return [...injected.map((type) => `inject ${type}`), ...(this.trafficFaultsOf(pod) ?? [])];
  }

  private countsOf(pods: readonly PodSummary[]): Counts {
    return countsOf(pods.map((pod) => this.stateOf(pod)));
  }

  /** Invalidates the rows of these pods, and the rows that count them. */
  private invalidatePods(pods: readonly PodSummary[]): void {
    for (const { uid, node, owner } of pods) {
      this.tables.pods.invalidate(uid);
      this.tables.nodes.invalidate(node);
      this.tables.workloads.invalidate(this.workloadOf(owner));
    }
    this.onChange();
  }

  private podsOwnedBy(key: string): PodSummary[] {
    return [key, ...[...this.children.get(key)].map((child) => child.key)].flatMap((each) => [
      ...this.podsByOwner.get(each),
    ]);
  }

  private invalidatePodsOf(key: string): void {
    for (const { uid } of this.podsOwnedBy(key)) this.tables.pods.invalidate(uid);
  }

  private nodeRow(name: string): page.NodeRow | undefined {
    const node = this.nodes.get(name);
    const processes = this.nodeProcesses.get(name);
    const pods = this.podsOn(name);
    if (!node && !processes && pods.length === 0) return undefined;
    const row = {
      name,
      zone: processes?.zone ?? "",
      hollow: false,
      condition: name !== NO_NODE && this.isListed ? "not registered" : "",
      flags: [],
      allocatable: NO_AMOUNT,
      ...node,
      problems: processes?.problems ?? [],
      remedies: processes?.remedies ?? [],
      counts: this.countsOf(pods),
      requested: totalOf(pods.map(({ requests }) => requests)),
      used: this.usage.get(name),
    };
    return { ...row, health: nodeHealth(row) };
  }

  private workloadRow(key: string): page.WorkloadRow | undefined {
    // A workload that is read before its pods would seem to have none.
    if (!this.isListed || this.workloadOf(key) !== key) return undefined;
    const workload = this.owners.get(key);
    const pods = this.podsOwnedBy(key);
    const counts = this.countsOf(pods);
    const staying = totalIn(counts, (state) => state !== "terminating");
    // Pods with no known owner get a row of their own, unless there may be a hundred thousand of them.
    if (!workload && (staying === 0 || this.summarized)) return undefined;
    const children = [...this.children.get(key)];
    const counted = workload?.jobSource ? children : [workload];
    const active = totalIn(counts, (state) => !hasEnded(state));
    const own = workload
      ? workloadHealth(
          workload,
          counts,
          children.flatMap(({ job }) => job ?? []),
        )
      : podsHealth(counts);
    const faults =
      counts.impaired || counts.cutOff ? [...new Set(pods.flatMap((pod) => this.faultsOf(pod)))] : [];
    const health = faults.length > 0 ? { ...own, cause: `In force: ${faults.join("; ")}` } : own;
    return {
      key,
      ...objectOfKey(key),
      health: withConcern(health, this.concerns.get(key)),
      runsAs: this.substituteIn(pods),
      desired: workload ? sum(counted, (each) => each?.desired) : active,
      reported: workload
        ? sum(counted, (each) => each?.reported)
        : pods.filter(({ state }) => state === "ready").length,
      counts,
      hpa: this.hpas.get(key),
    };
  }

  private substituteIn(pods: readonly PodSummary[]): page.WorkloadRow["runsAs"] {
    if (pods.some((pod) => this.isHollow(pod))) return "hollow";
    return pods.some(({ uid }) => this.containerFacts.get(uid)?.hasStandIn) ? "stand-in" : undefined;
  }
}

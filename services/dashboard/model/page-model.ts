import { SetsByKey, sum } from "#base/collections";
import type { Tone } from "#charts/model";
import { keyFor, sameJson } from "#kube/meta";
import type { ChangeHandler } from "#record/recorder/recorder";
import type * as page from "../protocol.ts";
import { MAX_NODE_CARDS, MAX_SHOWN_PODS, NO_NODE } from "../protocol.ts";
import type { NodeSummary, OwnerSummary, PodSummary, RevisionSummary } from "./summaries.ts";
import type { NodeProcesses } from "./processes.ts";
import { RowTable } from "./row-table.ts";

const MAX_LISTED_PODS = 250;
const WORST_FIRST: readonly Tone[] = ["bad", "warn", "busy", "leaving", "good", "idle"];
const NO_AMOUNT: page.Amount = { cpu: 0, memory: 0 };

function countsOf(pods: readonly PodSummary[]): page.Counts {
  const counts: page.Counts = {};
  for (const { tone } of pods) counts[tone] = (counts[tone] ?? 0) + 1;
  return counts;
}

const totalOf = (amounts: readonly page.Amount[]): page.Amount => ({
  cpu: sum(amounts, ({ cpu }) => cpu),
  memory: sum(amounts, ({ memory }) => memory),
});

/**
 * Sets or deletes an entry. A relist can report a new object before the deletion of an old one with the same name, so
 * only the very object that is held is deleted.
 */
function replace<V>(map: Map<string, V>, key: string, before: V | undefined, after: V | undefined): void {
  if (after) map.set(key, after);
  else if (map.get(key) === before) map.delete(key);
}

/** The cluster as the page shows it. A change recomputes only the rows of its node and its workload. */
export class PageModel {
  readonly pods = new Map<string, PodSummary>();
  readonly owners = new Map<string, OwnerSummary>();
  onChange = (): void => {};

  private readonly nodes = new Map<string, NodeSummary>();
  private readonly hpas = new Map<string, page.HpaSummary>();
  private readonly revisions = new Map<string, RevisionSummary>();
  private readonly services = new Map<string, page.ServiceRow>();
  private readonly podsByNode = new SetsByKey<PodSummary>();
  private readonly podsByOwner = new SetsByKey<PodSummary>();
  private readonly children = new SetsByKey<OwnerSummary>();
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
  };

  readonly setPod: ChangeHandler<PodSummary> = (before, after) => {
    if (before) {
      this.pods.delete(before.uid);
      this.podsByNode.delete(before.node, before);
      if (before.owner) this.podsByOwner.delete(before.owner, before);
    }
    if (after) {
      this.pods.set(after.uid, after);
      this.podsByNode.add(after.node, after);
      if (after.owner) this.podsByOwner.add(after.owner, after);
    }
    for (const pod of [before, after]) {
      this.tables.pods.invalidate(pod?.uid);
      this.tables.nodes.invalidate(pod?.node);
      this.tables.workloads.invalidate(this.workloadOf(pod?.owner));
    }
    this.onChange();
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
  readonly setService = this.changeHandlerFor(this.services, this.tables.services, (row) =>
    row.kind === "svc" ? keyFor(row) : `${row.kind}/${keyFor(row)}`,
  );
  readonly setHpa = this.changeHandlerFor(
    this.hpas,
    this.tables.workloads,
    ({ key }: page.HpaSummary & { key: string }) => key,
  );

  setProcesses(overview: page.Overview, nodeProcesses: ReadonlyMap<string, NodeProcesses>): void {
    this.invalidateNodes(this.nodeProcesses, nodeProcesses);
    this.overview = overview;
    this.nodeProcesses = nodeProcesses;
  }

  setUsage(usage: ReadonlyMap<string, page.Amount>): void {
    this.invalidateNodes(this.usage, usage);
    this.usage = usage;
  }

  /** The changes since the last call, or undefined if there are none. */
  changes(): page.Update | undefined {
    const { overview, summarized, sent, tables } = this;
    if (summarized !== sent.summarized) {
      for (const uid of (summarized ? tables.pods.rows : this.pods).keys()) tables.pods.invalidate(uid);
    }
    const update = {
      overview: sameJson(overview, sent.overview) ? undefined : overview,
      summarized: summarized === sent.summarized ? undefined : summarized,
      nodes: tables.nodes.changes(),
      pods: tables.pods.changes(),
      workloads: tables.workloads.changes(),
      services: tables.services.changes(),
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

  podRow({ owner, revisionHash, requests, ...row }: PodSummary): page.PodRow {
    const revision =
      this.owners.get(owner ?? "")?.revision ?? this.revisions.get(`${owner} ${revisionHash}`)?.revision;
    return { ...row, workload: this.workloadOf(owner), revision };
  }

  podsOn(node: string): page.PodList {
    return this.listOf([...this.podsByNode.get(node)]);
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

  /** The key of the topmost known owner. Built-in controllers nest at most two deep. */
  workloadOf(ownerKey: string | undefined): string | undefined {
    const owner = this.owners.get(ownerKey ?? "");
    return (this.owners.get(owner?.owner ?? "") ?? owner)?.key;
  }

  private get summarized(): boolean {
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

  private invalidateNodes<V>(before: ReadonlyMap<string, V>, after: ReadonlyMap<string, V>): void {
    for (const name of [...before.keys(), ...after.keys()]) {
      if (!sameJson(before.get(name), after.get(name))) this.tables.nodes.invalidate(name);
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

  private listOf(pods: PodSummary[]): page.PodList {
    const worst = WORST_FIRST.flatMap((tone) =>
      pods
        .filter((pod) => pod.tone === tone)
        .slice(0, MAX_LISTED_PODS)
        .sort((a, b) => a.name.localeCompare(b.name)),
    );
    return { pods: worst.slice(0, MAX_LISTED_PODS).map((pod) => this.podRow(pod)), total: pods.length };
  }

  private nodeRow(name: string): page.NodeRow | undefined {
    const node = this.nodes.get(name);
    const processes = this.nodeProcesses.get(name);
    const pods = [...this.podsByNode.get(name)];
    if (!node && !processes && pods.length === 0) return undefined;
    return {
      name,
      zone: processes?.zone ?? "",
      hollow: false,
      condition: name === NO_NODE ? "" : "no Node object",
      flags: [],
      allocatable: NO_AMOUNT,
      ...node,
      problems: processes?.problems ?? [],
      remedies: processes?.remedies ?? [],
      counts: countsOf(pods),
      requested: totalOf(pods.map(({ requests }) => requests)),
      used: this.usage.get(name),
    };
  }

  private workloadRow(key: string): page.WorkloadRow | undefined {
    const workload = this.owners.get(key);
    if (!workload || this.workloadOf(key) !== key) return undefined;
    const { kind, namespace, name } = workload;
    // A CronJob has no count of its own.
    const counted = kind === "CronJob" ? [...this.children.get(key)] : [workload];
    return {
      key,
      kind,
      namespace,
      name,
      desired: sum(counted, ({ desired }) => desired),
      reported: sum(counted, ({ reported }) => reported),
      counts: countsOf(this.podsOwnedBy(key)),
      hpa: this.hpas.get(key),
    };
  }
}

import type { ComponentDeps } from "#base/component-deps";
import { UserError } from "#base/errors";
import { KeyedMutex } from "#base/keyed-mutex";
import { realMs, realSeconds } from "#base/time";
import type { FaultEntryInit, FaultRequest } from "#proto/supervisor";
import {
  MAX_DELAY_MS,
  MAX_FAULT_MS,
  REMEDIES,
  type FaultVerb,
  type RemedyVerb,
} from "#protocol/messages/faults";
import { nodeOf } from "#protocol/names/component-names";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import type { Components } from "../components.ts";
import type { SupervisedProcess } from "../processes/supervised-process.ts";
import type { Site } from "../site/site.ts";
import { Effects, type Victims } from "./effects.ts";
import { resolveTarget } from "./targets.ts";

const START_TIMEOUT = realSeconds(10);
const MAX_LOG_ENTRIES = 1000;
const API_SERVER = "api-server";
/** The components that work through the API server and the bus. */
const CLIENTS = /^(controllers|scheduler|hpa|node-agent|node-autoscaler|proxy)\b/;

const isFault = (verb: string): verb is FaultVerb => Object.hasOwn(REMEDIES, verb);
const faultsUndoneBy = (verb: string): FaultVerb[] =>
  Object.keys(REMEDIES).filter((fault): fault is FaultVerb => isFault(fault) && REMEDIES[fault] === verb);

/** The names under which a fault's cause is kept. */
const partsOf = ({ nodes, processes }: Victims): string[] => [
  ...nodes.map(({ name }) => `node/${name}`),
  ...processes.map(({ name }) => name),
];

function check({ verb, forMs, amount }: FaultRequest): void {
  if (!isFault(verb) && faultsUndoneBy(verb).length === 0) throw new UserError(`${verb} is not a fault`);
  if (!(forMs >= 0 && forMs <= MAX_FAULT_MS)) throw new UserError("a fault can last a day at most");
  if (verb === "delay" && !(amount > 0 && amount <= MAX_DELAY_MS)) {
    throw new UserError(`a delay must be above 0 and at most ${MAX_DELAY_MS / 1000} s`);
  }
  if (verb === "drop" && !(amount > 0 && amount <= 1))
    throw new UserError("a share must be above 0 and at most 1");
}

/** Breaks and mends parts of the cluster, one change at a time, and keeps a log of it. */
export class Faults {
  readonly effects: Effects;
  readonly log: FaultEntryInit[] = [];
  private readonly mutex = new KeyedMutex();
  /** By fault and component or node: the request that caused it, which alone may end it when its time is up. */
  private readonly causes = new Map<string, FaultRequest>();

  constructor(
    private readonly components: Components,
    private readonly nodes: () => readonly NodeConfig[],
    site: Site,
    private readonly deps: ComponentDeps,
  ) {
    this.effects = new Effects(components, site, deps.log);
  }

  /** Gives the names of the components that it changed. */
  async apply(request: FaultRequest): Promise<string[]> {
    check(request);
    const { verb, target } = request;
    const changed = await this.inTurn(() =>
      isFault(verb)
        ? this.inflict(verb, request)
        : this.mend(faultsUndoneBy(verb), target, this.victimsOf(verb as RemedyVerb, target)),
    );
    if (verb === "start") await this.untilReady(changed);
    return changed.map(({ name }) => name);
  }

  /** For what is done to the cluster by other means, such as an injection. */
  record(verb: string, target: string, changed: readonly SupervisedProcess[] = []): void {
    const components = this.affectedBy(verb, changed);
    this.deps.log.info({ target, components, object: target.startsWith("node/") ? target : undefined }, verb);
    this.log.push({ atMs: this.deps.clock.now().epochMs, verb, target, components });
    if (this.log.length > MAX_LOG_ENTRIES) this.log.shift();
  }

  /** Whether a fault that was done to the whole zone is in force. */
  zoneIsDown(zone: string): boolean {
    return [...this.causes.values()].some(
      ({ verb, target }) => target === `zone/${zone}` && verb !== "delay" && verb !== "drop",
    );
  }

  /** Gives a new node's processes the faults that are in force for every client. They end with the others'. */
  extendTo(processes: readonly SupervisedProcess[]): void {
    const clients = processes.filter(({ name }) => CLIENTS.test(name));
    for (const request of new Set(this.causes.values())) {
      const { verb, target, amount } = request;
      const isOnAllLinks =
        verb === "drop" ? target === "nats" || target === API_SERVER : verb === "delay" && target === "nats";
      if (!isOnAllLinks) continue;
      this.effects.impair(
        { nodes: [], processes: clients },
        verb === "drop" ? { dropShare: amount } : { delayMs: amount },
      );
      for (const { name } of clients) this.causes.set(`${verb} ${name}`, request);
    }
  }

  /** Ends a node that leaves for good, and with it the faults done to it. */
  async retire(node: NodeConfig, processes: readonly SupervisedProcess[]): Promise<void> {
    await this.effects.kill({ nodes: [node], processes });
    this.effects.forget(node);
    this.forgetCauses(Object.keys(REMEDIES), { nodes: [node], processes });
  }

  private async inflict(verb: FaultVerb, request: FaultRequest): Promise<SupervisedProcess[]> {
    const { target, forMs, amount } = request;
    const victims = this.victimsOf(verb, target);
    const { effects } = this;
    const changed = await {
      kill: () => effects.kill(victims),
      pause: () => effects.pause(victims),
      partition: () => effects.partition(victims, true),
      delay: () => effects.impair(victims, { delayMs: amount }),
      drop: () => effects.impair(victims, { dropShare: amount }),
    }[verb]();
    if (changed.length === 0) return changed;
    this.record(verb, target, changed);
    const changedNodes = new Set(changed.map(({ name }) => nodeOf(name)));
    const struck = { nodes: victims.nodes.filter(({ name }) => changedNodes.has(name)), processes: changed };
    // Death ends a process's pause, and a node's pause and partition.
    if (verb === "kill") this.forgetCauses(["pause"], struck);
    if (verb === "kill" && struck.nodes.length > 0) this.forgetCauses(["partition"], struck);
    // A node is on as soon as either of its processes is, so only they remember a kill.
    const parts = partsOf(verb === "kill" ? { ...struck, nodes: [] } : struck);
    for (const part of parts) this.causes.set(`${verb} ${part}`, request);

    const expire = async (): Promise<void> => {
      const isOwn = (part: string): boolean => this.causes.get(`${verb} ${part}`) === request;
      const own = {
        nodes: struck.nodes.filter(({ name }) => isOwn(`node/${name}`)),
        processes: this.components.all.filter(({ name }) => isOwn(name)),
      };
      this.forgetCauses([verb], own);
      await this.mend([verb], target, own);
    };
    if (forMs > 0) {
      this.deps.clock.after(realMs(forMs), () => {
        this.inTurn(expire).catch((err: unknown) => this.deps.log.error({ err }, "cannot end a fault"));
      });
    }
    return changed;
  }

  private async mend(
    faults: readonly FaultVerb[],
    target: string,
    victims: Victims,
  ): Promise<SupervisedProcess[]> {
    const { effects } = this;
    const changed = new Set<SupervisedProcess>();
    for (const fault of faults) {
      const mended = await {
        kill: () => effects.start(victims),
        pause: () => effects.resume(victims),
        partition: () => effects.partition(victims, false),
        delay: () => effects.impair(victims, { delayMs: 0 }),
        drop: () => effects.impair(victims, { dropShare: 0 }),
      }[fault]();
      for (const component of mended) changed.add(component);
      this.forgetCauses([fault], { nodes: victims.nodes, processes: mended });
    }
    if (changed.size > 0 && faults[0]) this.record(REMEDIES[faults[0]], target, [...changed]);
    return [...changed];
  }

  /** A delay of the API server begins and ends for all of its clients too. */
  private affectedBy(verb: string, changed: readonly SupervisedProcess[]): string[] {
    const names = changed.map(({ name }) => name);
    if ((verb !== "delay" && verb !== "heal") || !names.includes(API_SERVER)) return names;
    return [API_SERVER, ...this.components.all.map(({ name }) => name).filter((name) => CLIENTS.test(name))];
  }

  private forgetCauses(verbs: readonly string[], victims: Victims): void {
    for (const verb of verbs) for (const part of partsOf(victims)) this.causes.delete(`${verb} ${part}`);
  }

  private victimsOf(verb: FaultVerb | RemedyVerb, text: string): Victims {
    const { components } = this;
    const { all } = components;
    // A leader that was struck may lead no longer, so a remedy goes to whichever replica needs it.
    const leaderOf = (group: string): string[] =>
      (isFault(verb) ? [components.require(`${group}/leader`)] : components.replicasOf(group)).map(
        ({ name }) => name,
      );
    const target = resolveTarget(text, {
      nodes: this.nodes(),
      components: all.map(({ name }) => name),
      leaderOf,
    });
    const { nodes } = target;
    const names = new Set(target.components);
    const named = all.filter(({ name }) => names.has(name));
    if (verb === "partition" && nodes.length === 0)
      throw new UserError("only a node or a zone can be partitioned");
    if (verb !== "delay" && verb !== "drop" && verb !== "heal") return { nodes, processes: named };

    // The server itself holds each request, so callers outside the cluster and nodes added later wait too.
    if (text === API_SERVER && verb === "delay") return { nodes, processes: named };
    if (text === API_SERVER || text === "nats") {
      const isStruck = (name: string): boolean =>
        CLIENTS.test(name) || (name === API_SERVER && verb === "heal");
      return { nodes, processes: all.filter(({ name }) => isStruck(name)) };
    }
    const clients = named.filter(({ name }) => CLIENTS.test(name));
    if (clients.length === 0) throw new UserError(`${text} makes no API calls and reads no feed`);
    return { nodes, processes: verb === "heal" ? named : clients };
  }

  /** One that needs another which is down cannot get ready, and goes on starting by itself. */
  private async untilReady(started: readonly SupervisedProcess[]): Promise<void> {
    const needed = [API_SERVER, "etcd-store"].flatMap((name) => this.components.get(name) ?? []);
    if (needed.some((other) => !started.includes(other) && (other.state !== "running" || other.paused)))
      return;
    const ready = Promise.all(started.map((component) => component.ready()));
    await this.deps.clock.atMost(START_TIMEOUT, ready);
  }

  /** A start must not overtake the kill before it, nor a fault a node's coming or going. */
  inTurn<T>(change: () => Promise<T>): Promise<T> {
    return this.mutex.runExclusive(change);
  }
}

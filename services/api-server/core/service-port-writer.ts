// A Service gets its loopback ports in the write that stores it, as it gets its node ports. A later write would
// change its resourceVersion, and so fail the update of a client that has just created it. Ingresses and
// Gateways get theirs in the same way.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { KeyedMutex } from "#base/keyed-mutex";
import { realSeconds } from "#base/time";
import type { PortReserver } from "#protocol/messages/supervision";
import { portsOfGateway, portsOfIngress } from "#ingress/ports";
import { ApiError } from "#kube/api-error";
import { gateways } from "#kube/gateway";
import { keyOf } from "#kube/meta";
import { ingresses, services } from "#kube/resources";
import type { Ingress, KubeObject, Service } from "#kube/types";
import { formatLoopbackPorts, loopbackPortsOf, withLoopbackAnnotation } from "#pod-network/loopback-ports";
import type { PodNetwork } from "#pod-network/pod-network";
import { andThen } from "../maybe-promise.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import type { Decide, Decision, ObjectWriter, WriteTarget, Written } from "../storage/writer.ts";

const RESERVATION_TIMEOUT = realSeconds(10);

export interface LoopbackPortDeps {
  readonly podNetwork: PodNetwork;
  readonly reservePorts: PortReserver["reservePorts"];
}

const RESOURCES = [services, ingresses, gateways];

/** Ends a decision that needs more ports than have been reserved for it. */
class TooFewPorts extends Error {
  constructor(readonly missing: number) {
    super(`${missing} more loopback ports are needed`);
  }
}

/** Passes writes on to the writer, with the `loopback-ports` annotation of each object brought up to date. */
export class ServicePortWriter implements ObjectWriter {
  /** The ports that are reserved for writes in flight. */
  private readonly pending = new Set<number>();
  /** The ports that stored annotations name, but that the cluster no longer holds. */
  private readonly lost = new Set<number>();
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly writer: ObjectWriter,
    private readonly cache: WatchCache,
    private readonly supply: LoopbackPortDeps,
    private readonly deps: ComponentDeps,
  ) {}

  write(target: WriteTarget, decide: Decide): Promise<Written> {
    const needsPorts = RESOURCES.some(({ id }) => id === target.resourceId) && !target.dryRun;
    return needsPorts ? this.writeWithPorts(target, decide) : this.writer.write(target, decide);
  }

  /**
   * Reserves the stored objects' ports again, and replaces those that something else on the host has taken. Call it
   * before serving.
   */
  async restore(): Promise<void> {
    if (this.heldPorts().length > 0) await this.reserve(0);
    const repairs = RESOURCES.flatMap(({ id }) =>
      this.stored(id)
        .filter((object) => !this.isSettled(object))
        .map((object) => this.repair(id, object)),
    );
    await Promise.all(repairs);
  }

  /**
   * Gives an object new ports. A failure is only logged, because a store that refuses writes must still be readable.
   */
  private async repair(resourceId: string, object: KubeObject): Promise<void> {
    const key = keyOf(object);
    await this.write({ resourceId, key }, () => ({ type: "put", object })).catch((error: unknown) =>
      this.deps.log.error({ key, reason: messageOf(error) }, "cannot give an object new loopback ports"),
    );
  }

  private async writeWithPorts(target: WriteTarget, decide: Decide): Promise<Written> {
    const reserved: number[] = [];
    try {
      for (;;) {
        try {
          return await this.writer.write(target, (attempt) =>
            andThen(decide(attempt), (decision) => this.withPorts(decision, reserved)),
          );
        } catch (error) {
          if (!(error instanceof TooFewPorts)) throw error;
          reserved.push(...(await this.reserve(error.missing)));
        }
      }
    } finally {
      for (const port of reserved) this.pending.delete(port);
    }
  }

  private withPorts(decision: Decision, reserved: readonly number[]): Decision {
    if (decision.type !== "put") return decision;
    const { object } = decision;
    const ports = this.keptPorts(object);
    const lacking = this.wantedPorts(object).filter((port) => !ports.has(port));
    for (const [index, port] of lacking.entries()) {
      const loopback = reserved[index];
      if (!loopback) throw new TooFewPorts(lacking.length - index);
      ports.set(port, loopback);
    }
    const metadata = withLoopbackAnnotation(object.metadata, formatLoopbackPorts(ports));
    return { ...decision, object: { ...object, metadata } };
  }

  private wantedPorts(object: KubeObject): number[] {
    if (object.kind === ingresses.kind) return portsOfIngress(object as Ingress);
    if (object.kind === gateways.kind) return portsOfGateway(object);
    return this.supply.podNetwork.portsNeedingLoopback(object as Service);
  }

  private isSettled(object: KubeObject): boolean {
    const { size } = this.keptPorts(object);
    return size === this.wantedPorts(object).length && size === loopbackPortsOf(object.metadata).size;
  }

  private keptPorts(object: KubeObject): Map<number, number> {
    const wanted = this.wantedPorts(object);
    return new Map(
      [...loopbackPortsOf(object.metadata)].filter(
        ([port, loopback]) => wanted.includes(port) && !this.lost.has(loopback),
      ),
    );
  }

  private stored(resourceId: string): KubeObject[] {
    return this.cache.collection(resourceId).objects.list();
  }

  private heldPorts(): number[] {
    const stored = RESOURCES.flatMap(({ id }) => this.stored(id)).flatMap(({ metadata }) => [
      ...loopbackPortsOf(metadata).values(),
    ]);
    return [...stored.filter((port) => !this.lost.has(port)), ...this.pending];
  }

  /**
   * Reserves more ports. Requests go one at a time, because each must name the ports that the one before it returned.
   */
  private reserve(count: number): Promise<readonly number[]> {
    return this.mutex.runExclusive(async () => {
      const { fresh, lost } = await this.deps.clock
        .within(RESERVATION_TIMEOUT, () => this.supply.reservePorts({ held: this.heldPorts(), count }))
        .catch((error: unknown) => {
          throw new ApiError(
            503,
            "ServiceUnavailable",
            `cannot reserve a loopback port: ${messageOf(error)}`,
          );
        });
      for (const port of lost) this.lost.add(port);
      for (const port of fresh) {
        this.pending.add(port);
        this.lost.delete(port);
      }
      return fresh;
    });
  }
}

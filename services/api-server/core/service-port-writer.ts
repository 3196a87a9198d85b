// A Service gets its loopback ports in the write that stores it, as it gets its node ports. A later write would
// change its resourceVersion, and so fail the update of a client that has just created it.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { KeyedMutex } from "#base/keyed-mutex";
import { realSeconds } from "#base/time";
import type { PortReserver } from "#protocol/messages/supervision";
import { ApiError } from "#kube/api-error";
import { keyOf } from "#kube/meta";
import { services } from "#kube/resources";
import type { Service } from "#kube/types";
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

/** Ends a decision that needs more ports than have been reserved for it. */
class TooFewPorts extends Error {
  constructor(readonly missing: number) {
    super(`${missing} more loopback ports are needed`);
  }
}

/** Passes writes on to the writer, with the `loopback-ports` annotation of each Service brought up to date. */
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
    const needsPorts = target.resourceId === services.id && !target.dryRun;
    return needsPorts ? this.writeService(target, decide) : this.writer.write(target, decide);
  }

  /**
   * Reserves the stored Services' ports again, and replaces those that something else on the host has taken. Call it
   * before serving.
   */
  async restore(): Promise<void> {
    if (this.heldPorts().length > 0) await this.reserve(0);
    const repairs = this.stored()
      .filter((service) => !this.isSettled(service))
      .map((service) => this.repair(service));
    await Promise.all(repairs);
  }

  /**
   * Gives a Service new ports. A failure is only logged, because a store that refuses writes must still be readable.
   */
  private async repair(service: Service): Promise<void> {
    const key = keyOf(service);
    await this.write({ resourceId: services.id, key }, () => ({ type: "put", object: service })).catch(
      (error: unknown) =>
        this.deps.log.error({ key, reason: messageOf(error) }, "cannot give a Service new loopback ports"),
    );
  }

  private async writeService(target: WriteTarget, decide: Decide): Promise<Written> {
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
    const service = decision.object as Service;
    const ports = this.keptPorts(service);
    const lacking = this.supply.podNetwork.portsNeedingLoopback(service).filter((port) => !ports.has(port));
    for (const [index, port] of lacking.entries()) {
      const loopback = reserved[index];
      if (!loopback) throw new TooFewPorts(lacking.length - index);
      ports.set(port, loopback);
    }
    const metadata = withLoopbackAnnotation(service.metadata, formatLoopbackPorts(ports));
    return { ...decision, object: { ...service, metadata } };
  }

  private isSettled(service: Service): boolean {
    const { size } = this.keptPorts(service);
    return (
      size === this.supply.podNetwork.portsNeedingLoopback(service).length &&
      size === loopbackPortsOf(service.metadata).size
    );
  }

  private keptPorts(service: Service): Map<number, number> {
    const wanted = this.supply.podNetwork.portsNeedingLoopback(service);
    return new Map(
      [...loopbackPortsOf(service.metadata)].filter(
        ([port, loopback]) => wanted.includes(port) && !this.lost.has(loopback),
      ),
    );
  }

  private stored(): Service[] {
    return this.cache.collection(services.id).objects.list() as Service[];
  }

  private heldPorts(): number[] {
    const stored = this.stored().flatMap(({ metadata }) => [...loopbackPortsOf(metadata).values()]);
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
            `cannot reserve a loopback port for the Service: ${messageOf(error)}`,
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

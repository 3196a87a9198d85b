import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import type { Moment } from "#base/time";
import { ignoreNotFound } from "#kube/api-error";
import { nextLeaseSpec } from "./lease-spec.ts";
import { RENEW_DEADLINE, RETRY_PERIOD } from "#protocol/settings/timings";
import { leases } from "#kube/resources";
import type { Lease } from "#kube/types";
import type { FenceInit } from "#proto/api";
import type { ElectedLaunch } from "#protocol/messages/launch";
import { holderIdentityOf } from "#protocol/names/component-names";
import { counter, gauge } from "#telemetry/metrics";
import { ApiClient } from "./api-client.ts";
import { connect, type Connection } from "./connection.ts";
import type { ClientDeps } from "./service-deps.ts";

/** One process's bid for a Lease in kube-system. */
export class Candidate {
  private seen: { readonly lease: Lease; readonly since: Moment } | undefined;
  private holding = false;

  constructor(
    private readonly api: ApiClient,
    private readonly lease: string,
    private readonly identity: string,
    private readonly deps: ComponentDeps,
  ) {}

  /** Resolves once this process holds the Lease. `onStandby` is called each time another does. */
  async acquire(onStandby: () => void): Promise<FenceInit> {
    for (;;) {
      const outcome = await this.attempt();
      if (outcome === "held") break;
      if (outcome === "taken") onStandby();
      await this.nextBeat();
    }
    return { lease: this.lease, holder: this.identity, term: this.term };
  }

  /** Renews the Lease, and resolves once it is lost. */
  async hold(): Promise<void> {
    const { clock } = this.deps;
    const { term } = this;
    const renew = async (signal: AbortSignal): Promise<boolean> => {
      for (;;) {
        const outcome = await this.attempt();
        // A Lease that someone deleted or emptied comes back with another term, which fences our writes.
        if (outcome !== "failed") return outcome === "held" && this.term === term;
        await clock.sleep(RETRY_PERIOD, signal);
      }
    };
    do await this.nextBeat();
    while (await clock.within(RENEW_DEADLINE, renew).catch(() => false));
  }

  private get term(): number {
    return this.seen?.lease.spec.leaseTransitions ?? 0;
  }

  private nextBeat(): Promise<void> {
    const { clock } = this.deps;
    return clock.sleep(clock.now().untilAlignedTick(RETRY_PERIOD));
  }

  private async attempt(): Promise<"held" | "taken" | "failed"> {
    const { clock, log } = this.deps;
    const metadata = { namespace: "kube-system", name: this.lease };
    try {
      // The holder's own copy, or the server's, is current unless the update says otherwise.
      if (!this.holding)
        this.see(await this.api.get(leases, metadata, { cached: true }).catch(ignoreNotFound));
      this.holding = false;
      const { seen } = this;
      const spec = nextLeaseSpec(
        seen && { spec: seen.lease.spec, since: seen.since },
        this.identity,
        clock.now(),
      );
      if (!spec) return "taken";
      this.see(
        await (seen
          ? this.api.update(leases, { ...seen.lease, spec })
          : this.api.create(leases, { metadata, spec })),
      );
      this.holding = true;
      return "held";
    } catch (error) {
      this.holding = false;
      log.debug({ lease: this.lease, reason: messageOf(error) }, "could not take or renew the lease");
      return "failed";
    }
  }

  private see(lease: Lease | undefined): void {
    if (lease?.metadata.resourceVersion === this.seen?.lease.metadata.resourceVersion) return;
    this.seen = lease && { lease, since: this.deps.clock.now() };
  }
}

/**
 * Starts a component with a leader and standbys. `lead` runs once this replica is elected,
 * with a client whose writes are fenced, and resolves when it is at work. A deposed leader exits,
 * as in Kubernetes, and comes back as a standby with no stale state.
 */
export function whileLeading(
  deps: ClientDeps<ElectedLaunch>,
  lease: string,
  lead: (connection: Connection) => Promise<void>,
): Promise<void> {
  const { launch, log, metrics } = deps;
  const connection = connect(deps, lease);
  const identity = holderIdentityOf(launch.name, deps.random.uuid());
  // A stream of its own, so that a renewal never queues behind the leader's work.
  const candidate = new Candidate(new ApiClient(connection.openStream()), lease, identity, deps);
  const leading = gauge(metrics, "leader_election_master_status", "1 if this replica leads, else 0.", [
    "name",
  ]);
  const elections = counter(metrics, "kubedrill_leader_elections_total", "Times this replica was elected.", [
    "name",
  ]);
  leading.set({ name: lease }, 0);

  const serveTerm = async (ready: () => void): Promise<void> => {
    const fence = await candidate.acquire(ready);
    log.info({ lease, term: fence.term }, "leading");
    leading.set({ name: lease }, 1);
    elections.inc({ name: lease });
    // The supervisor refuses only a replica that it is killing.
    const announced = deps.supervisor
      .announceLeading()
      .catch((err: unknown) => log.warn({ err }, "not announced as the leader"));
    // A replica that is elected as it starts is ready only once `status` can show it as the leader.
    void Promise.all([announced, lead({ ...connection, api: connection.api.fenced(fence) })]).then(() =>
      ready(),
    );
    await candidate.hold();
    log.warn({ lease }, "lost the lease; restarting as a standby");
    deps.exit();
  };
  return new Promise((ready) => void serveTerm(ready));
}

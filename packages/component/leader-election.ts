import { LOST_LEASE_EXIT_CODE } from "#protocol/messages/exit-codes";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { asRoutine, type Routine } from "#base/time";
import { ignoreNotFound } from "#kube/api-error";
import { nextLeaseSpec, type ObservedLease } from "./lease-spec.ts";
import { RENEW_DEADLINE, RETRY_PERIOD } from "#protocol/settings/timings";
import { leases } from "#kube/resources";
import type { Lease } from "#kube/types";
import type { FenceInit } from "#proto/api";
import type { ElectedLaunch } from "#protocol/messages/launch";
import { holderIdentityOf, isOwnHolderIdentity } from "#protocol/names/component-names";
import { counter, gauge } from "#telemetry/metrics";
import { ApiClient } from "./api-client.ts";
import { connect, type Connection } from "./connection.ts";
import type { ClientDeps } from "./service-deps.ts";

/**
 * A replica that competes for a Lease in kube-system, by the rules of
 * staging/src/k8s.io/client-go/tools/leaderelection/leaderelection.go.
 */
export class Candidate {
  private observed: (ObservedLease & { readonly lease: Lease }) | undefined;
  private holding = false;

  /**
   * With `expectsAbandoned`, a replica of kubedrill's that holds the Lease when it is first read is one from before the
   * cluster was kept.
   */
  constructor(
    private readonly api: ApiClient,
    private readonly lease: string,
    private readonly identity: string,
    private readonly deps: ComponentDeps,
    private expectsAbandoned = false,
  ) {}

  /** Resolves once this process holds the Lease. `onStandby` is called each time another does. */
  async acquire(onStandby: () => void): Promise<FenceInit> {
    for (;;) {
      const outcome = await this.attempt();
      if (outcome === "held") break;
      if (outcome === "taken") onStandby();
      await this.untilNextAttempt("monitor");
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
    let isHeld = true;
    while (isHeld) {
      await this.untilNextAttempt("heartbeat");
      isHeld = await clock.within(RENEW_DEADLINE, renew).catch(() => false);
    }
  }

  private get term(): number {
    return this.observed?.lease.spec.leaseTransitions ?? 0;
  }

  private untilNextAttempt(role: Routine["role"]): Promise<void> {
    const { clock } = this.deps;
    return clock.sleep(asRoutine(role, RETRY_PERIOD, clock.now().untilAlignedTick(RETRY_PERIOD)));
  }

  private async attempt(): Promise<"held" | "taken" | "failed"> {
    const { clock, log } = this.deps;
    const metadata = { namespace: "kube-system", name: this.lease };
    try {
      // A stale copy does no harm, since the update then fails with a conflict. So the holder uses its own, and
      // others use the server's cache.
      if (!this.holding)
        this.observe(await this.api.get(leases, metadata, { cached: true }).catch(ignoreNotFound));
      this.holding = false;
      const { observed } = this;
      const spec = nextLeaseSpec(observed, this.identity, clock.now());
      if (!spec) return "taken";
      this.observe(
        await (observed
          ? this.api.update(leases, { ...observed.lease, spec })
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

  private observe(lease: Lease | undefined): void {
    const isAbandoned = this.expectsAbandoned && isOwnHolderIdentity(lease?.spec.holderIdentity ?? "");
    this.expectsAbandoned = false;
    if (lease?.metadata.resourceVersion === this.observed?.lease.metadata.resourceVersion) return;
    this.observed = lease && { lease, spec: lease.spec, since: this.deps.clock.now(), isAbandoned };
  }
}

/**
 * Starts a component with a leader and standbys. `lead` runs once this replica is elected,
 * with a client whose writes are fenced, and resolves when it is running. A leader that loses its Lease exits,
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
  // The Lease has a stream of its own, so that a renewal never queues behind the leader's work.
  const leaseApi = new ApiClient(connection.openStream());
  const candidate = new Candidate(leaseApi, lease, identity, deps, launch.isFirstCandidate);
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
    deps.exit(LOST_LEASE_EXIT_CODE);
  };
  return new Promise((ready) => void serveTerm(ready));
}

import { seededRandom } from "#base/random";
import { whileLeading } from "#component/leader-election";
import type { ClientDeps } from "#component/service-deps";
import { nodes, pods } from "#kube/resources";
import type { ElectedLaunch } from "#protocol/messages/launch";
import { LEASE_OF_GROUP } from "#protocol/names/component-names";
import { lookupsFrom } from "#scheduling/lookups";
import { ClusterState } from "#scheduling/state/cluster-state";
import { ApiEffects } from "./api-effects.ts";
import { ClaimBinder } from "./claim-binder.ts";
import { addEventHandlers } from "./event-handlers.ts";
import { Scheduler } from "./scheduler.ts";

/** Starts one replica of the scheduler. Only the leader fills its caches and schedules. */
export const start = (deps: ClientDeps<ElectedLaunch>): Promise<void> =>
  whileLeading(deps, LEASE_OF_GROUP.scheduler, async ({ api, informers }) => {
    const podCache = informers.of(pods);
    // Opened now, so that no pod is scheduled before every node is known.
    informers.of(nodes);
    const state = new ClusterState(lookupsFrom(informers));
    await informers.synced();

    const claimBinder = new ClaimBinder(api, informers, state, deps.clock);
    const effects = new ApiEffects(api, podCache, state, claimBinder, deps);
    const random = seededRandom(deps.launch.cluster.seed ?? deps.random.below(2 ** 32));
    const scheduler = new Scheduler(state, effects, random, deps);
    deps.handle({ getPlacement: (podUid) => scheduler.explanations.get(podUid) ?? null });
    addEventHandlers(informers, scheduler);
  });

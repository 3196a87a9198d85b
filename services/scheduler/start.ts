import { seededRandom } from "#base/random";
import { whileLeading } from "#component/leader-election";
import type { ClientDeps } from "#component/service-deps";
import { sameJson } from "#kube/meta";
import {
  namespaces,
  nodes,
  persistentVolumeClaims,
  persistentVolumes,
  pods,
  storageClasses,
} from "#kube/resources";
import type { ElectedLaunch } from "#protocol/messages/launch";
import { LEASE_OF_GROUP } from "#protocol/names/component-names";
import { lookupsFrom } from "#scheduling/lookups";
import { ClusterState } from "#scheduling/state/cluster-state";
import { ApiEffects } from "./api-effects.ts";
import { ClaimBinder } from "./claim-binder.ts";
import { Scheduler } from "./scheduler.ts";

export const start = (deps: ClientDeps<ElectedLaunch>): Promise<void> =>
  whileLeading(deps, LEASE_OF_GROUP.scheduler, async ({ api, informers }) => {
    const podCache = informers.of(pods);
    const nodeCache = informers.of(nodes);
    const state = new ClusterState(lookupsFrom(informers));
    await informers.synced();

    const claimBinder = new ClaimBinder(api, informers, state, deps.clock);
    const effects = new ApiEffects(api, podCache, state, claimBinder, deps);
    const random = seededRandom(deps.launch.cluster.seed ?? deps.random.below(2 ** 32));
    const { tracker, accounts } = new Scheduler(state, effects, random, deps);
    deps.answer("placement", ({ podUid }) => accounts.get(podUid) ?? null);
    podCache.onChange(({ after, object }) => after ?? accounts.delete(object.metadata.uid));
    nodeCache.onChange(({ key, after }) => (after ? tracker.setNode(after) : tracker.removeNode(key)));
    podCache.onChange(({ after, object }) =>
      after ? tracker.setPod(after) : tracker.removePod(object.metadata.uid),
    );
    informers
      .of(persistentVolumeClaims)
      .onChange(({ key }) => tracker.announce({ type: "storage", claimKey: key }));
    informers.of(persistentVolumes).onChange(() => tracker.announce({ type: "storage" }));
    informers.of(storageClasses).onChange(() => tracker.announce({ type: "storage" }));
    informers.of(namespaces).onChange(({ before, after }) => {
      if (!sameJson(before?.metadata.labels, after?.metadata.labels))
        tracker.announce({ type: "namespace-labels" });
    });
  });

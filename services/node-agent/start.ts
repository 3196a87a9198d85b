import { connect } from "#component/connection";
import type { ClientDeps } from "#component/service-deps";
import { pods } from "#kube/resources";
import { AgentService } from "#proto/node";
import type { AgentLaunch } from "#protocol/messages/launch";
import { HOST_ARCHITECTURE } from "#protocol/settings/node-traits";
import { SETTLE_MS, startAgent } from "./agent.ts";
import { followObjects } from "./follow-objects.ts";
import { behindLink } from "./server/behind-link.ts";
import { connectHandler } from "./server/connect.ts";
import { agentHandlers } from "./server/logs.ts";
import type { Prober } from "./probes/prober.ts";
import type { Runtime } from "./runtime/runtime.ts";

export interface AgentDeps extends ClientDeps<AgentLaunch> {
  readonly runtime: Runtime;
  readonly prober: Prober;
  readonly kernelVersion: string;
}

export async function start(deps: AgentDeps): Promise<void> {
  const { launch, clock, random, log, metrics, runtime } = deps;
  const { api, informers, bus, link } = connect(deps, "kubelet");
  const ownPods = informers.of(pods, { node: launch.node.name });
  const objects = followObjects(informers);
  await informers.synced();

  const agent = await startAgent({
    clock,
    random,
    log,
    metrics,
    identity: {
      config: launch.node,
      address: launch.agent,
      architecture: HOST_ARCHITECTURE,
      kernelVersion: deps.kernelVersion,
    },
    cluster: launch.cluster,
    api: api.direct(),
    bus,
    pods: ownPods,
    objects,
    runtime,
    settleMs: SETTLE_MS,
    prober: deps.prober,
  });
  deps.answer("probes", ({ podUid }) => agent.probesOf(podUid));
  const handlers = behindLink(link, {
    ...agentHandlers(agent.statusOf, runtime),
    // A connection of their own, so that a large copy delays no probe.
    connect: connectHandler(agent.statusOf, deps.rpc.connect(launch.runtime)),
  });
  await deps.rpc.serve(launch.agent).add(AgentService, handlers).listen();
  await agent.ready;
}

import { release } from "node:os";
import { connect } from "#component/connection";
import type { ClientDeps } from "#component/service-deps";
import { pods } from "#kube/resources";
import { podNetworkOf } from "#pod-network/networks";
import { AgentService } from "#proto/node";
import type { AgentLaunch } from "#protocol/messages/launch";
import { HOST_ARCHITECTURE } from "#protocol/settings/node-traits";
import { SETTLE_MS, startAgent } from "./agent.ts";
import { followObjects } from "./follow-objects.ts";
import { RealProber } from "./probes/real-prober.ts";
import { grpcRuntime } from "./runtime/grpc-runtime.ts";
import { behindLink } from "./server/behind-link.ts";
import { connectHandler } from "./server/connect.ts";
import { agentHandlers } from "./server/logs.ts";

export async function start(deps: ClientDeps<AgentLaunch>): Promise<void> {
  const { launch, clock, random, log, metrics } = deps;
  const { api, informers, bus, link } = connect(deps, "kubelet");
  const runtime = grpcRuntime(deps.rpc.connect(launch.runtime));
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
      kernelVersion: release(),
    },
    cluster: launch.cluster,
    api: api.direct(),
    bus,
    pods: ownPods,
    objects,
    runtime,
    settleMs: SETTLE_MS,
    prober: new RealProber(runtime, podNetworkOf(launch.cluster), clock),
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

// The process that holds every hollow node: real agents, over runtimes that start nothing.
import { connect } from "#component/connection";
import type { ClientDeps } from "#component/service-deps";
import * as resources from "#kube/resources";
import type { HollowNodesLaunch } from "#protocol/messages/launch";
import { watchClusterObjects } from "../watch-cluster-objects.ts";
import { HollowComponents } from "./components.ts";
import { RequestQueue } from "./request-queue.ts";
import { serveHollowNodes } from "./service.ts";

export async function start(deps: ClientDeps<HollowNodesLaunch>): Promise<void> {
  const { launch, clock, random, log, metrics } = deps;
  const { informers, bus, openStream } = connect(deps, "kubelet");
  const pods = informers.of(resources.pods);
  const objects = watchClusterObjects(informers);
  await informers.synced();

  const requestQueues = { heartbeats: new RequestQueue(openStream()), rest: new RequestQueue(openStream()) };
  const components = new HollowComponents({
    clock,
    random,
    log,
    metrics,
    cluster: launch.cluster,
    requestQueues,
    bus,
    pods,
    objects,
  });
  const server = deps.rpc.serve(launch.hollowNodes);
  serveHollowNodes(server, (name, node) => components.start(name, node), clock);
  await server.listen();
}

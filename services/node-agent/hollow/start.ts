// The process that holds every hollow node: real agents, over runtimes that start nothing.
import { connect } from "#component/connection";
import type { ClientDeps } from "#component/service-deps";
import * as resources from "#kube/resources";
import type { ClientLaunch, FromGuest, ToComponent, ToSupervisor } from "#protocol/messages/launch";
import { watchClusterObjects } from "../watch-cluster-objects.ts";
import { RequestQueue } from "./request-queue.ts";
import { HollowComponents } from "./components.ts";

const outbox: FromGuest[] = [];

function tell(message: FromGuest): void {
  if (outbox.push(message) > 1) return;
  setImmediate(() =>
    process.send?.({ type: "guests", messages: outbox.splice(0) } satisfies ToSupervisor, () => {}),
  );
}

export async function start(deps: ClientDeps<ClientLaunch>): Promise<void> {
  const { launch, clock, random, log, metrics } = deps;
  const { informers, bus, openStream } = connect(deps, "kubelet");
  const pods = informers.of(resources.pods);
  const objects = watchClusterObjects(informers);
  await informers.synced();

  const requestQueues = { heartbeats: new RequestQueue(openStream()), rest: new RequestQueue(openStream()) };
  const guests = new HollowComponents({
    clock,
    random,
    log,
    metrics,
    cluster: launch.cluster,
    requestQueues,
    bus,
    pods,
    objects,
    tell,
  });
  process.on("message", (message: ToComponent) => {
    if (message.type === "guests") for (const each of message.messages) guests.receive(each);
  });
}

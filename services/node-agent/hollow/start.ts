// The process that holds every hollow node: real agents, over runtimes that start nothing.
import { connect } from "#component/connection";
import type { ClientDeps } from "#component/service-deps";
import * as resources from "#kube/resources";
import type { ClientLaunch, FromGuest, ToComponent, ToSupervisor } from "#protocol/messages/launch";
import { followObjects } from "../follow-objects.ts";
import { Lane } from "./api-line.ts";
import { Guests } from "./guests.ts";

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
  const objects = followObjects(informers);
  await informers.synced();

  const lanes = { heartbeats: new Lane(openStream()), rest: new Lane(openStream()) };
  const guests = new Guests({
    clock,
    random,
    log,
    metrics,
    cluster: launch.cluster,
    lanes,
    bus,
    pods,
    objects,
    tell,
  });
  process.on("message", (message: ToComponent) => {
    if (message.type === "guests") for (const each of message.messages) guests.receive(each);
  });
}

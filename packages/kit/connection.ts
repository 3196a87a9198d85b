import type { ClientLaunch } from "#cluster/launch";
import { ApiClient } from "./api-client.ts";
import { ApiStream, type RequestSender } from "./api-stream.ts";
import type { Bus } from "./bus.ts";
import type { Component } from "./component.ts";
import { Informers } from "./informers.ts";
import { Link, LinkedBus, LinkedRpcClient } from "./link.ts";

/** A component's way to the cluster. It rides out restarts of the API server and the bus. */
export interface Connection {
  readonly api: ApiClient;
  readonly informers: Informers;
  readonly bus: Bus;
  readonly link: Link;
  /** A further stream of requests, which wait behind none of the others. */
  readonly openStream: () => RequestSender;
}

/** `manager` is the field manager of its writes, such as `kubelet`. */
export function connect(component: Component<ClientLaunch>, manager: string): Connection {
  const link = new Link(component.clock);
  component.onLink((state) => (link.state = state));
  const rpc = new LinkedRpcClient(component.launch.api, link);
  const bus = new LinkedBus(component.launch.bus, component, link);
  const informers = new Informers(rpc, bus, component);
  const openStream = (): RequestSender => new ApiStream(rpc, manager, component.clock);
  return {
    openStream,
    api: new ApiClient(openStream(), { caches: informers }),
    informers,
    bus,
    link,
  };
}

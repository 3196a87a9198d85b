import type { ClientLaunch } from "#cluster/launch";
import { ApiClient } from "./api-client.ts";
import { ApiStream } from "./api-stream.ts";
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
}

/** `manager` is the field manager of its writes, such as `kubelet`. */
export function connect(component: Component<ClientLaunch>, manager: string): Connection {
  const link = new Link(component.clock);
  component.onLink((state) => (link.state = state));
  const rpc = new LinkedRpcClient(component.launch.api, link);
  const bus = new LinkedBus(component.launch.bus, component, link);
  const informers = new Informers(rpc, bus, component);
  return {
    api: new ApiClient(new ApiStream(rpc, manager, component.clock), { caches: informers }),
    informers,
    bus,
    link,
  };
}

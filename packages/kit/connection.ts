import type { ClientLaunch } from "#cluster/launch";
import { ApiClient } from "./api-client.ts";
import { ApiStream } from "./api-stream.ts";
import { Bus } from "./bus.ts";
import type { Component } from "./component.ts";
import { Informers } from "./informers.ts";
import { RpcClient } from "./rpc-client.ts";

/** A component's way to the cluster. It rides out restarts of the API server and the bus. */
export interface Connection {
  readonly api: ApiClient;
  readonly informers: Informers;
  readonly bus: Bus;
}

/** `manager` is the field manager of its writes, such as `kubelet`. */
export function connect(component: Component<ClientLaunch>, manager: string): Connection {
  const rpc = new RpcClient(component.launch.api);
  const bus = new Bus(component.launch.bus, component);
  const informers = new Informers(rpc, bus, component);
  return {
    api: new ApiClient(new ApiStream(rpc, manager, component.clock), { caches: informers }),
    informers,
    bus,
  };
}

import type { Bus } from "#transport/bus";
import { Link, linkedBus, linkedRpcClient } from "#transport/link";
import { ApiClient } from "./api-client.ts";
import { ApiStream, type RequestSender } from "./api-stream.ts";
import { Informers } from "./informers.ts";
import type { ClientDeps } from "./service-deps.ts";

/** A component's clients of the API server and the bus. They keep working across restarts of either. */
export interface Connection {
  readonly api: ApiClient;
  readonly informers: Informers;
  readonly bus: Bus;
  readonly link: Link;
  /** Opens another stream of requests, which do not queue behind those of `api`. */
  readonly openStream: () => RequestSender;
}

/** Connects a component to the cluster. `manager` is the field manager of its writes, such as `kubelet`. */
export function connect(deps: ClientDeps, manager: string): Connection {
  const link = new Link(deps.clock, deps.random);
  deps.onLink((state) => {
    link.state = state;
  });
  const rpc = linkedRpcClient(deps.rpc.connect(deps.launch.api), link);
  const bus = linkedBus(deps.bus, link);
  const informers = new Informers(rpc, bus, deps);
  const openStream = (): RequestSender => new ApiStream(rpc, manager, deps.clock);
  return {
    openStream,
    api: new ApiClient(openStream(), { caches: informers }),
    informers,
    bus,
    link,
  };
}

import type { Clock } from "#base/clock";
import { ComponentSettingsService } from "#proto/component";
import type { Launch } from "#protocol/messages/launch";
import type { RpcEndpoint } from "#protocol/names/endpoint";
import { toJsonPayload } from "#transport/json-payload";
import type { RpcClient } from "#transport/rpc-client";
import type { RpcTransport } from "#transport/rpc-transport";
import type { LocalEndpoints, RunningProcess, StartProcess } from "./component-runner.ts";
import type { Instance, InstanceOptions, Settings } from "./instance.ts";
import { Outbox } from "./outbox.ts";

export interface ServiceInstanceDeps {
  readonly clock: Clock;
  readonly rpc: RpcTransport;
  readonly localEndpoints: LocalEndpoints;
  /** The endpoint of the supervisor's Supervision service. */
  readonly supervisor: RpcEndpoint;
}

/** Sends the latest value of each setting that has changed. */
async function sendSettings(
  client: RpcClient,
  changes: readonly Partial<Settings>[],
  signal: AbortSignal,
): Promise<void> {
  const { speedHistory, link, unreachableNodes, nodeNetworks } = Object.assign(
    {},
    ...changes,
  ) as Partial<Settings>;
  const { setSpeedHistory, setLink, setUnreachableNodes, setNodeNetworks } = ComponentSettingsService;
  const options = { signal, waitForServer: true };
  if (speedHistory) await client.call(setSpeedHistory, { changes: [...speedHistory] }, options);
  if (link) await client.call(setLink, link, options);
  if (unreachableNodes) await client.call(setUnreachableNodes, { names: [...unreachableNodes] }, options);
  if (nodeNetworks) await client.call(setNodeNetworks, toJsonPayload(nodeNetworks), options);
}

/** Starts one of kubedrill's own services. The supervisor connects to it only once there is a call to make. */
export function startServiceInstance(
  startProcess: StartProcess,
  launch: Launch,
  options: InstanceOptions,
  { clock, rpc, localEndpoints, supervisor }: ServiceInstanceDeps,
): Instance {
  const { instance, link, unreachableNodes, nodeNetworks } = options;
  const endpoint = localEndpoints.allocate();
  const started = startProcess(
    { type: "launch", launch, instance, endpoint, supervisor, link, unreachableNodes, nodeNetworks },
    options,
  );

  let client: RpcClient | undefined;
  const connect = (): RpcClient => (client ??= rpc.connect(endpoint));
  const gone = new AbortController();
  const outbox = new Outbox<Partial<Settings>>(
    (changes) => sendSettings(connect(), changes, gone.signal),
    clock,
    gone.signal,
  );
  void started.exited.then(() => {
    gone.abort();
    client?.close();
    localEndpoints.release(endpoint);
  });

  let isStopped = false;
  const process: RunningProcess = {
    exited: started.exited,
    get pid() {
      return started.pid;
    },
    signal(name) {
      if (name === "SIGSTOP" || name === "SIGCONT") isStopped = name === "SIGSTOP";
      started.signal(name);
    },
    handConnection: (socket, target) => started.handConnection(socket, target),
  };
  return {
    process,
    connection: {
      // An instance that is still starting may not listen yet.
      call: (method, request, signal) => connect().call(method, request, { signal, waitForServer: true }),
      update: (change) => outbox.add(change),
      flushed: () => (isStopped ? Promise.resolve() : outbox.flushed()),
    },
  };
}

import { RuntimeService as service } from "#proto/node";
import type { RpcClient } from "#transport/rpc-client";
import type { RuntimeClient } from "./runtime-client.ts";

/** Gives the client for a container runtime that is a process of its own. */
export const grpcRuntimeClient = (rpc: RpcClient): RuntimeClient => ({
  watch: () => rpc.stream(service.watch, {}, { waitForServer: true }),
  pullImage: (image, signal) => rpc.call(service.pullImage, image, { signal }),
  runSandbox: (spec) => rpc.call(service.runSandbox, spec),
  stopSandbox: (podUid) => rpc.call(service.stopSandbox, { podUid }),
  removeSandbox: (podUid) => rpc.call(service.removeSandbox, { podUid }),
  putVolume: (volume) => rpc.call(service.putVolume, volume),
  startContainer: (spec) => rpc.call(service.startContainer, spec),
  stopContainer: (id, graceMs, signal) => rpc.call(service.stopContainer, { id, graceMs }, { signal }),
  removeContainer: (id) => rpc.call(service.removeContainer, { id }),
  exec: (request, signal) => rpc.call(service.execSync, request, { signal }),
  logs: (request, signal) => rpc.stream(service.logs, request, { signal }),
  updateResources: (id, resources) => rpc.call(service.updateResources, { id, resources }),
  usage: (request = {}) => rpc.call(service.usage, request),
});

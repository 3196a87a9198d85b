// Relays an exec, attach or port-forward stream between the API server and the runtime.
import type { ObjectName } from "#kube/meta";
import type { PodStatus } from "#kube/types";
import { RuntimeService, type AgentService, type StreamOpenInit } from "#proto/node";
import { hasRpcCode, refusal, RpcCode, RpcError } from "#transport/rpc";
import type { RpcClient } from "#transport/rpc-client";
import type { Handlers } from "#transport/rpc-server";
import { findContainerStatus, instanceIdOf } from "../runtime/container-instance.ts";

type StatusOf = (pod: ObjectName) => PodStatus | undefined;

function withContainerId(open: StreamOpenInit, statusOf: StatusOf): StreamOpenInit {
  const { namespace, pod = "", container = "" } = open;
  const podStatus = statusOf({ namespace, name: pod });
  if (!podStatus) throw new RpcError(RpcCode.NOT_FOUND, `pod "${pod}" does not exist`);
  if (open.dial) return open;
  const status = findContainerStatus(podStatus, container);
  if (!status?.state?.running || !status.containerID) throw refusal(`container not found ("${container}")`);
  return { ...open, containerId: instanceIdOf(status.containerID) };
}

export const connectHandler =
  (statusOf: StatusOf, runtime: RpcClient): Handlers<typeof AgentService>["connect"] =>
  async (inputs, { send, signal }) => {
    const call = runtime.duplex(RuntimeService.connect, { signal });
    const relayInputs = async (): Promise<void> => {
      for await (const input of inputs) {
        await call.write(input.open ? { open: withContainerId(input.open, statusOf) } : input);
      }
    };
    const relayOutputs = async (): Promise<void> => {
      for await (const output of call.responses) await send(output);
    };
    await Promise.race([relayInputs(), relayOutputs()]).catch((error: unknown) => {
      throw hasRpcCode(error, RpcCode.UNAVAILABLE) ? refusal("the node's container runtime is down") : error;
    });
  };

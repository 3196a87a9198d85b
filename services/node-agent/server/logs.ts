import type { ObjectName } from "#kube/meta";
import type { PodStatus } from "#kube/types";
import type { AgentService, PodLogsRequest } from "#proto/node";
import { hasRpcCode, refusal, RpcCode, RpcError } from "#transport/rpc";
import type { Handlers } from "#transport/rpc-server";
import { findContainerStatus, instanceIdOf } from "../runtime/container-instance.ts";
import type { RuntimeClient } from "../runtime/runtime-client.ts";

const WAITING_FOR = new Map([
  ["ErrImagePull", "image can't be pulled"],
  ["ImagePullBackOff", "trying and failing to pull image"],
]);

/**
 * Finds the instance whose log is asked for, like `validateContainerLogStatus` in `pkg/kubelet/kubelet_pods.go`. A
 * container that is waiting to restart shows the log of its last instance.
 */
function loggedContainerId(
  podStatus: PodStatus | undefined,
  { pod, container, previous }: Pick<PodLogsRequest, "pod" | "container" | "previous">,
): string {
  if (!podStatus) throw new RpcError(RpcCode.NOT_FOUND, `pod "${pod}" does not exist`);
  const status = findContainerStatus(podStatus, container);
  const subject = `container "${container}" in pod "${pod}"`;
  if (!status) throw refusal(`${subject} is not available`);

  const id = previous ? status.lastState?.terminated?.containerID : status.containerID;
  if (id) return id;
  if (previous) throw refusal(`previous terminated ${subject} not found`);
  const reason = status.state?.waiting?.reason;
  if (!reason) throw refusal(`${subject} is terminated`);
  throw refusal(`${subject} is waiting to start: ${WAITING_FOR.get(reason) ?? reason}`);
}

export const logsHandler = (
  statusOf: (pod: ObjectName) => PodStatus | undefined,
  runtime: RuntimeClient,
): Pick<Handlers<typeof AgentService>, "logs"> => ({
  async logs(request, { send, signal }) {
    const id = loggedContainerId(statusOf({ namespace: request.namespace, name: request.pod }), request);
    try {
      for await (const chunk of runtime.logs({ id: instanceIdOf(id), options: request.options }, signal))
        await send(chunk);
    } catch (error) {
      throw hasRpcCode(error, RpcCode.NOT_FOUND)
        ? refusal(`unable to retrieve container logs for ${id}`)
        : error;
    }
  },
});

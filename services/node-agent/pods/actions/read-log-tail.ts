import type { Container } from "#kube/types";
import type { ContainerInstance } from "../../runtime/container-instance.ts";
import type { PodContext } from "../pod-context.ts";

const MAX_LINES = 80;
const MAX_BYTES = 2048;

/**
 * Makes the end of a failed container's log its termination message, for `FallbackToLogsOnError`. The rule is in
 * `pkg/kubelet/kuberuntime/kuberuntime_container.go`.
 */
export async function readLogTail(
  { node, runtimeCache }: PodContext,
  { name }: Container,
  instance: ContainerInstance,
  signal: AbortSignal,
): Promise<void> {
  let tail = Buffer.alloc(0);
  try {
    for await (const { data } of node.runtime.logs(
      { id: instance.id, options: { tailLines: MAX_LINES } },
      signal,
    )) {
      tail = Buffer.concat([tail, data]).subarray(-MAX_BYTES);
    }
  } catch (error) {
    signal.throwIfAborted();
    node.log.warn({ err: error, container: name }, "could not read a log for its termination message");
  }
  if (instance.exit)
    runtimeCache.put(name, {
      ...instance,
      exit: { ...instance.exit, message: tail.toString(), logRead: true },
    });
}

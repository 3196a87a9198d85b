import { messageOf } from "#base/errors";
import { realSeconds } from "#base/time";
import type { Container, LifecycleHandler } from "#kube/types";
import { ExecPurpose } from "#proto/node";
import { asBuffer } from "#transport/rpc";
import type { ContainerInstance } from "../../runtime/container-instance.ts";
import { formatPod } from "../../state/pod-state.ts";
import type { PodContext } from "../pod-context.ts";

/**
 * Runs a postStart or preStop hook to its end, as `pkg/kubelet/lifecycle/handlers.go` does. Gives the kubelet's error
 * message if the hook failed, and undefined if it succeeded.
 */
export async function runHook(
  { node, state, runtimeCache }: PodContext,
  { exec, httpGet, sleep }: LifecycleHandler,
  container: Container,
  instance: ContainerInstance,
  signal: AbortSignal,
): Promise<string | undefined> {
  const failed = (hook: string, error: string): string =>
    `${hook} for Container "${container.name}" in Pod "${formatPod(state.pod)}" failed - error: ${error}`;
  const command = [...(exec?.command ?? [])];
  const hook = exec
    ? `Exec lifecycle hook ([${command.join(" ")}])`
    : `HTTP lifecycle hook (${httpGet?.path ?? ""})`;
  try {
    if (sleep) {
      await node.clock.sleep(realSeconds(sleep.seconds), signal);
    } else if (exec) {
      const { exitCode, output } = await node.runtime.exec(
        { id: instance.id, command, purpose: ExecPurpose.HOOK },
        signal,
      );
      const text = asBuffer(output).toString();
      const exited = `command '${command.join(" ")}' exited with ${exitCode}: ${text}`;
      if (exitCode !== 0) return failed(hook, `${exited}, message: ${JSON.stringify(text)}`);
    } else if (httpGet && runtimeCache.sandbox) {
      await node.prober.callHook(
        httpGet,
        { instanceId: instance.id, container, sandbox: runtimeCache.sandbox },
        signal,
      );
    } else {
      return "Cannot run handler: invalid handler";
    }
    return undefined;
  } catch (error) {
    signal.throwIfAborted();
    return failed(hook, messageOf(error));
  }
}

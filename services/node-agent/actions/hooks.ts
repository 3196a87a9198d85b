import { messageOf } from "#base/errors";
import { realSeconds } from "#base/time";
import type { Container, LifecycleHandler } from "#kube/types";
import { ExecPurpose } from "#proto/node";
import { asBuffer } from "#transport/rpc";
import type { PodContext } from "../pods/pod-context.ts";
import { describePod } from "../pods/pod-state.ts";
import type { Run } from "../runtime/runs.ts";

/** Runs a postStart or preStop hook to its end. Gives the kubelet's account of it if it failed. */
export async function runHook(
  { node, state, view }: PodContext,
  { exec, httpGet, sleep }: LifecycleHandler,
  container: Container,
  run: Run,
  signal: AbortSignal,
): Promise<string | undefined> {
  const failed = (hook: string, error: string): string =>
    `${hook} for Container "${container.name}" in Pod "${describePod(state.pod)}" failed - error: ${error}`;
  const command = [...(exec?.command ?? [])];
  const hook = exec
    ? `Exec lifecycle hook ([${command.join(" ")}])`
    : `HTTP lifecycle hook (${httpGet?.path ?? ""})`;
  try {
    if (sleep) {
      await node.clock.sleep(realSeconds(sleep.seconds), signal);
    } else if (exec) {
      const { exitCode, output } = await node.runtime.exec(
        { id: run.id, command, purpose: ExecPurpose.HOOK },
        signal,
      );
      const text = asBuffer(output).toString();
      const exited = `command '${command.join(" ")}' exited with ${exitCode}: ${text}`;
      if (exitCode !== 0) return failed(hook, `${exited}, message: ${JSON.stringify(text)}`);
    } else if (httpGet && view.sandbox) {
      await node.prober.callHook(httpGet, { runId: run.id, container, sandbox: view.sandbox }, signal);
    } else {
      return "Cannot run handler: invalid handler";
    }
    return undefined;
  } catch (error) {
    signal.throwIfAborted();
    return failed(hook, messageOf(error));
  }
}

import { onAbort } from "#base/abort";
import { messageOf } from "#base/errors";
import { realMs } from "#base/time";
import type { ExecRequest, ExecResultInit } from "#proto/node";
import { refusal, RpcCode, RpcError } from "#transport/rpc";
import type { Container, Live } from "../pods/container.ts";
import { KILLED } from "../pods/exit-status.ts";
import type { NodeContext } from "../pods/runtime-context.ts";
import { hostCommandRefusal } from "../pods/pod.ts";
import { signal as sendSignal } from "../processes/process-table.ts";
import { exitCodeOf, pidOf } from "../processes/tools.ts";
import { SandboxError } from "../sandbox/sandbox-error.ts";

const MAX_OUTPUT_BYTES = 10 * 2 ** 10;
/** A hook may leave something running in the background that keeps its output open. */
const LAST_OUTPUT_WAIT = realMs(50);

export const notRunning = ({ spec }: Container): RpcError =>
  refusal(`container "${spec.name}" is not running`);

/** An error, not an exit code: a probe whose command cannot start proves nothing, and restarts nothing. */
const cannotStart = (problem: string): RpcError => refusal(`unable to start container process: ${problem}`);

async function run(
  { pipes, clock }: NodeContext,
  container: Container,
  argv: readonly string[],
  signal: AbortSignal,
): Promise<ExecResultInit> {
  const { reader, childEnd } = await pipes.open();
  const chunks: Buffer[] = [];
  let room = MAX_OUTPUT_BYTES;
  reader.on("data", (data: Buffer) => {
    if (room > 0) chunks.push(data.subarray(0, room));
    room -= data.length;
  });
  const drained = new Promise<void>((resolve) => reader.once("close", resolve));

  let execution;
  const { live } = container;
  try {
    signal.throwIfAborted();
    if (!live) throw notRunning(container);
    execution = live.program.exec(argv, { output: childEnd.stdio, errors: childEnd.stdio });
  } finally {
    childEnd.close();
  }
  const { child, started } = execution;
  const exited = exitCodeOf(child);
  const pid = await pidOf(child);
  live.processes.addLeader(pid);
  const release = onAbort(signal, () => sendSignal(-pid, "SIGKILL"));
  const exitCode = await exited;
  release();

  await clock.atMost(LAST_OUTPUT_WAIT, drained);
  // To close it sooner would send SIGPIPE to what the command left running.
  if (!reader.closed) void container.ended().then(() => reader.destroy());
  const output = Buffer.concat(chunks);
  if (exitCode !== KILLED && !(await started)) {
    throw container.live
      ? cannotStart(new SandboxError(output.toString().trim()).message)
      : notRunning(container);
  }
  return { exitCode, output };
}

async function carryOut(
  node: NodeContext,
  container: Container,
  { control, program, env }: Live,
  request: ExecRequest,
  signal: AbortSignal,
): Promise<ExecResultInit> {
  const plan = node.catalog.execFor(container.spec, request);
  switch (plan.type) {
    case "run":
      if (!node.isolator.runsManifestCommands) throw hostCommandRefusal();
      if (plan.argv.length === 0) throw new RpcError(RpcCode.INVALID_ARGUMENT, "there is no command to run");
      try {
        program.checkExecutable({ argv: plan.argv, env });
      } catch (error) {
        throw cannotStart(messageOf(error));
      }
      return run(node, container, plan.argv, signal);
    case "missing":
      throw cannotStart(
        `exec: ${JSON.stringify(request.command[0] ?? "")}: executable file not found in $PATH`,
      );
    case "ask": {
      if (!control) throw notRunning(container);
      const { ok, text } = await control.ask({ type: "probe", kind: plan.probe }, signal);
      return { exitCode: ok ? 0 : 1, output: Buffer.from(text) };
    }
    case "answer":
      return Promise.race([
        node.clock
          .sleep(realMs(plan.afterMs), signal)
          .then(() => ({ exitCode: plan.exitCode, output: Buffer.from(plan.output) })),
        container.ended().then(() => ({ exitCode: KILLED })),
      ]);
  }
}

/** Runs a probe's or hook's command to its end, its time-out, or the caller's leaving. */
export async function execSync(
  node: NodeContext,
  container: Container,
  request: ExecRequest,
  cancelled: AbortSignal,
): Promise<ExecResultInit> {
  if (!container.live) throw notRunning(container);
  const ending = new AbortController();
  onAbort(cancelled, () => ending.abort());
  const timer =
    request.timeoutMs > 0 ? node.clock.after(realMs(request.timeoutMs), () => ending.abort()) : undefined;
  try {
    const result = await carryOut(node, container, container.live, request, ending.signal);
    return { ...result, timedOut: ending.signal.aborted && result.exitCode === KILLED };
  } catch (error) {
    if (!ending.signal.aborted) throw error;
    return { exitCode: KILLED, timedOut: true };
  } finally {
    timer?.cancel();
  }
}

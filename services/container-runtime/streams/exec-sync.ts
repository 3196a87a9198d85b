import { onAbort } from "#base/abort";
import { messageOf } from "#base/errors";
import { realMs } from "#base/time";
import type { ExecRequest, ExecResultInit } from "#proto/node";
import { refusal, RpcCode, RpcError } from "#transport/rpc";
import type { Environment } from "../images/program.ts";
import type { Container, RunningState } from "../pods/container.ts";
import { SIGKILL_EXIT_CODE } from "../pods/exit-status.ts";
import type { RuntimeContext } from "../pods/runtime-context.ts";
import { hostCommandRefusal } from "../pods/pod.ts";
import { signal as sendSignal } from "../processes/process-table.ts";
import type { Execution, Stdio } from "../sandbox/sandbox.ts";

const MAX_OUTPUT_BYTES = 10 * 2 ** 10;
/** How long to wait for output after the command exits. A hook's background process can keep it open for ever. */
const LAST_OUTPUT_TIMEOUT = realMs(50);

export const notRunning = ({ spec }: Container): RpcError =>
  refusal(`container "${spec.name}" is not running`);

/**
 * The error for a command that cannot start. An exit code would count as a failed probe, and could restart the
 * container.
 */
const cannotStart = (problem: string): RpcError => refusal(`unable to start container process: ${problem}`);

/** Starts a command in a container, and counts it among the container's processes. */
export async function execIn(
  container: Container,
  argv: readonly string[],
  stdio: Stdio,
  signal: AbortSignal,
  env?: Environment,
): Promise<Execution> {
  signal.throwIfAborted();
  const { running } = container;
  if (!running) throw notRunning(container);
  const command = await running.program.exec(argv, stdio, env).catch((error: unknown) => {
    throw container.running ? cannotStart(messageOf(error)) : notRunning(container);
  });
  if (container.running) {
    running.processes.add(command.pid);
    running.processes.addLeader(command.group);
  } else {
    sendSignal(-command.group, "SIGKILL");
  }
  return command;
}

async function run(
  { pipes, clock }: RuntimeContext,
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

  const stdio = { output: childEnd.stdio, errors: childEnd.stdio };
  const command = await execIn(container, argv, stdio, signal).finally(childEnd.close);
  const release = onAbort(signal, () => {
    // The command may have left its group.
    for (const pid of [-command.group, command.pid]) sendSignal(pid, "SIGKILL");
  });
  const exitCode = await command.exitCode;
  release();

  await clock.atMost(LAST_OUTPUT_TIMEOUT, drained);
  // Closing the pipe before the container exits would send SIGPIPE to the command's background processes.
  if (!reader.closed) void container.ended().then(() => reader.destroy());
  return { exitCode, output: Buffer.concat(chunks) };
}

async function executePlan(
  node: RuntimeContext,
  container: Container,
  { control, program, env }: RunningState,
  request: ExecRequest,
  signal: AbortSignal,
): Promise<ExecResultInit> {
  const plan = node.images.of(container.spec).planExec(container.spec, request);
  switch (plan.type) {
    case "run":
      if (!node.allowsManifestCommands) throw hostCommandRefusal();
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
        container.ended().then(() => ({ exitCode: SIGKILL_EXIT_CODE })),
      ]);
  }
}

/** Runs the command of a probe or hook until it exits, times out or is cancelled, like the CRI's ExecSync. */
export async function execSync(
  node: RuntimeContext,
  container: Container,
  request: ExecRequest,
  cancelled: AbortSignal,
): Promise<ExecResultInit> {
  if (!container.running) throw notRunning(container);
  const stop = new AbortController();
  onAbort(cancelled, () => stop.abort());
  const timer =
    request.timeoutMs > 0 ? node.clock.after(realMs(request.timeoutMs), () => stop.abort()) : undefined;
  try {
    const result = await executePlan(node, container, container.running, request, stop.signal);
    return { ...result, timedOut: stop.signal.aborted && result.exitCode === SIGKILL_EXIT_CODE };
  } catch (error) {
    if (!stop.signal.aborted) throw error;
    return { exitCode: SIGKILL_EXIT_CODE, timedOut: true };
  } finally {
    timer?.cancel();
  }
}

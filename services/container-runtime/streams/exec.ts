import { aborted, onAbort } from "#base/abort";
import { messageOf } from "#base/errors";
import { realMs } from "#base/time";
import type { StreamCommand } from "#proto/node";
import { refusal } from "#transport/rpc";
import type { Container } from "../pods/container.ts";
import { notRunning } from "./exec-sync.ts";
import type { NodeContext } from "../pods/runtime-context.ts";
import { exitCodeOf, pidOf } from "../processes/tools.ts";
import { openConsole, outputsOf, type Console } from "../pods/container-io.ts";
import { relayInput, relayOutput, type Serve, type Session } from "./session.ts";

/** A command may leave something running in the background that keeps its output open. */
const LAST_OUTPUT_WAIT = realMs(1000);
/** More than a pipe and our buffer of it can hold, so more than a command that has ended can have left. */
const MAX_LAST_BYTES = 4 * 2 ** 20;

const ON_THE_HOST =
  "this cluster has no namespaces, so the command would run on your machine, on your files and with your " +
  "permissions; to allow that, start the cluster with --allow-host-commands";

/** Waits for what an ended command wrote. Time spent waiting for the client does not count. */
async function lastOutput({ clock }: NodeContext, io: Console, relayed: Promise<unknown>): Promise<void> {
  let [bytes, bytesBefore] = [0, 0];
  const outputs = outputsOf(io).map((output) => output.on("data", (data: Buffer) => (bytes += data.length)));
  const giveUp = clock.every(LAST_OUTPUT_WAIT, () => {
    const isQuiet = bytes === bytesBefore && outputs.every((output) => output.closed || !output.isPaused());
    if (isQuiet || bytes > MAX_LAST_BYTES) io.close();
    bytesBefore = bytes;
  });
  await relayed;
  giveUp.cancel();
}

/** As in Kubernetes, a client that leaves hangs up the terminal or breaks the pipes, and kills nothing. */
export function prepareExec(node: NodeContext, container: Container, request: StreamCommand): Serve {
  const { command: argv, stdin, tty } = request;
  const { live } = container;
  if (!live) throw notRunning(container);
  if (!node.isolator.runsManifestCommands) throw refusal(ON_THE_HOST);
  const visit = node.catalog.visitFor(container.spec, live.env);
  const env = { ...(tty && { TERM: "xterm" }), ...visit.env };
  try {
    if (!visit.hasTools)
      throw new Error(`exec: ${JSON.stringify(argv[0])}: executable file not found in $PATH`);
    live.program.checkExecutable({ argv, env });
  } catch (error) {
    throw refusal(`${messageOf(error)}${visit.notice ? ` (${visit.notice})` : ""}`);
  }

  return async (session: Session) => {
    const io = await openConsole(node.pipes, { stdin, tty, separateErrors: true, size: session.firstSize });
    onAbort(session.signal, io.close);
    let child;
    try {
      session.signal.throwIfAborted();
      if (!container.live) throw notRunning(container);
      ({ child } = live.program.exec(argv, io.stdio, env));
    } finally {
      io.handedOver();
    }
    const exited = exitCodeOf(child);
    live.processes.addLeader(await pidOf(child));

    if (visit.notice) {
      void session.send({ data: Buffer.from(`${visit.notice}${tty ? "\r\n" : "\n"}`), isError: !tty });
    }
    void relayInput(session, io, () => tty || io.input?.end());
    const relayed = Promise.all(outputsOf(io).map((each) => relayOutput(session, each, each === io.errors)));
    const exitCode = await Promise.race([exited, aborted(session.signal)]);
    if (typeof exitCode !== "number") return;
    await lastOutput(node, io, relayed);
    await session.send({ exitCode });
  };
}

import { aborted, onAbort } from "#base/abort";
import { messageOf } from "#base/errors";
import { realMs } from "#base/time";
import type { StreamCommand } from "#proto/node";
import { refusal } from "#transport/rpc";
import type { Container } from "../pods/container.ts";
import { execIn, notRunning } from "./exec-sync.ts";
import type { RuntimeContext } from "../pods/runtime-context.ts";
import { openContainerIo, outputsOf, type ContainerIo } from "../pods/container-io.ts";
import { relayInput, relayOutput, type SessionHandler, type StreamSession } from "./session.ts";

/** How long output may be idle after the command exits. A background process can keep it open for ever. */
const LAST_OUTPUT_TIMEOUT = realMs(1000);
/**
 * The most output to relay after the command exits. The pipe and its buffer hold less, so any more comes from a
 * background process.
 */
const MAX_LAST_BYTES = 4 * 2 ** 20;

const HOST_EXEC_REFUSAL =
  "this cluster has no namespaces, so the command would run on your machine, on your files and with your " +
  "permissions; to allow that, start the cluster with --allow-host-commands";

/**
 * Waits until the output of a command that has exited is relayed. Time spent waiting for the client does not count
 * as idle.
 */
async function drainOutput(
  { clock }: RuntimeContext,
  io: ContainerIo,
  relayed: Promise<unknown>,
): Promise<void> {
  let bytes = 0;
  let bytesBefore = 0;
  const outputs = outputsOf(io);
  for (const output of outputs) {
    output.on("data", (data: Buffer) => {
      bytes += data.length;
    });
  }
  const giveUp = clock.every(LAST_OUTPUT_TIMEOUT, () => {
    const isQuiet = bytes === bytesBefore && outputs.every((output) => output.closed || !output.isPaused());
    if (isQuiet || bytes > MAX_LAST_BYTES) io.close();
    bytesBefore = bytes;
  });
  await relayed;
  giveUp.cancel();
}

/**
 * Checks a `kubectl exec` request, and returns the handler for its session. As in Kubernetes, a client that
 * disconnects hangs up the terminal or breaks the pipes, and kills nothing.
 */
export function prepareExec(
  node: RuntimeContext,
  container: Container,
  request: StreamCommand,
): SessionHandler {
  const { command: argv, stdin, tty } = request;
  const { running } = container;
  if (!running) throw notRunning(container);
  if (!node.allowsManifestCommands) throw refusal(HOST_EXEC_REFUSAL);
  const { spec } = container;
  const { hasTools, notice, env: imageEnv } = node.images.of(spec).execEnvironment(spec, running.env);
  const env = { ...(tty && { TERM: "xterm" }), ...imageEnv };
  try {
    if (!hasTools) throw new Error(`exec: ${JSON.stringify(argv[0])}: executable file not found in $PATH`);
    running.program.checkExecutable({ argv, env });
  } catch (error) {
    throw refusal(`${messageOf(error)}${notice ? ` (${notice})` : ""}`);
  }

  return async (session: StreamSession) => {
    const io = await openContainerIo(node, {
      stdin,
      tty,
      separateErrors: true,
      size: session.firstSize,
    });
    onAbort(session.signal, io.close);
    const command = await execIn(container, argv, io.stdio, session.signal, env).finally(io.closeChildEnds);

    if (notice) {
      void session.send({ data: Buffer.from(`${notice}${tty ? "\r\n" : "\n"}`), isError: !tty });
    }
    void relayInput(session, io, () => {
      if (!tty) io.input?.end();
    });
    const relayed = Promise.all(outputsOf(io).map((each) => relayOutput(session, each, each === io.errors)));
    const exitCode = await Promise.race([command.exitCode, aborted(session.signal)]);
    if (typeof exitCode !== "number") return;
    await drainOutput(node, io, relayed);
    await session.send({ exitCode });
  };
}

import { onAbort } from "#base/abort";
import type { StreamCommand } from "#proto/node";
import { RpcCode, RpcError } from "#transport/rpc";
import type { Container } from "../pods/container.ts";
import { notRunning } from "./exec-sync.ts";
import { outputsOf } from "../pods/container-io.ts";
import { relayInput, type SessionHandler } from "./session.ts";

/** How far an attached client may fall behind before it is dropped. A container never waits for such a client. */
const MAX_BACKLOG_BYTES = 16 * 2 ** 20;
/** The memory that a queued message takes beyond its data. */
const MESSAGE_BYTES = 256;

/** Checks a `kubectl attach` request, and returns the handler for its session. */
export function prepareAttach(container: Container, { stdin }: StreamCommand): SessionHandler {
  const io = container.running?.io;
  if (!io) throw notRunning(container);
  const { stdinOnce, tty } = container.spec;
  const closesInput = stdin && stdinOnce && !tty;

  return (session) =>
    new Promise((resolve, reject) => {
      let backlogBytes = 0;
      for (const output of outputsOf(io)) {
        const relay = (data: Buffer): void => {
          const cost = data.length + MESSAGE_BYTES;
          backlogBytes += cost;
          if (backlogBytes > MAX_BACKLOG_BYTES) {
            const message = "the client fell 16 MiB behind the container's output; `kubectl logs` has it";
            return reject(new RpcError(RpcCode.RESOURCE_EXHAUSTED, message));
          }
          void session.send({ data, isError: output === io.errors }).then(() => (backlogBytes -= cost));
        };
        output.on("data", relay);
        onAbort(session.signal, () => output.off("data", relay));
      }
      // As in containerd, the end of a client's input either closes the container's stdin or detaches the client.
      const onEnd = (): void => {
        if (closesInput) io.input?.end();
        else resolve();
      };
      onAbort(session.signal, onEnd);
      onAbort(session.signal, resolve);
      void relayInput(session, { input: stdin ? io.input : undefined, resize: io.resize }, onEnd);
      void container.ended().then(resolve);
    });
}

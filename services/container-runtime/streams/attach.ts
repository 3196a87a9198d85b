import { onAbort } from "#base/abort";
import type { StreamCommand } from "#proto/node";
import { RpcCode, RpcError } from "#transport/rpc";
import type { Container } from "../pods/container.ts";
import { notRunning } from "./exec-sync.ts";
import { outputsOf } from "../pods/container-io.ts";
import { relayInput, type SessionHandler } from "./session.ts";

/** A container never waits for someone who watches it, so one who falls this far behind is dropped. */
const MAX_BACKLOG_BYTES = 16 * 2 ** 20;
/** What a queued message costs beyond its data. */
const MESSAGE_BYTES = 256;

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
          if ((backlogBytes += cost) > MAX_BACKLOG_BYTES) {
            const message = "the client fell 16 MiB behind the container's output; `kubectl logs` has it";
            return reject(new RpcError(RpcCode.RESOURCE_EXHAUSTED, message));
          }
          void session.send({ data, isError: output === io.errors }).then(() => (backlogBytes -= cost));
        };
        output.on("data", relay);
        onAbort(session.signal, () => output.off("data", relay));
      }
      // As in containerd, the end of a client's input either is the end of the container's, or detaches it.
      const onEnd = (): void => (closesInput ? void io.input?.end() : resolve());
      onAbort(session.signal, onEnd);
      onAbort(session.signal, resolve);
      void relayInput(session, { input: stdin ? io.input : undefined, resize: io.resize }, onEnd);
      void container.ended().then(resolve);
    });
}

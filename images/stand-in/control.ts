import type { ControlLine, ControlReply, ControlRequest } from "#protocol/messages/stand-in";
import { RawSocket } from "./raw-sockets.ts";

/** Answers requests on the runtime's control channel, and ends the process when that channel closes. */
export function serveControl(fd: number, answer: (request: ControlRequest) => Promise<ControlReply>): void {
  let partial = "";
  const channel = RawSocket.inherited(fd, {
    onData(chunk) {
      // A request is ASCII, so no chunk ends inside a character.
      const lines = (partial + chunk.toString()).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) {
        const { id, body } = JSON.parse(line) as ControlLine<ControlRequest>;
        void answer(body).then((reply) => channel.write(`${JSON.stringify({ id, body: reply })}\n`));
      }
    },
    onClose: () => process.exit(1),
  });
}

import { Socket } from "node:net";
import type { ControlLine, ControlReply, ControlRequest } from "#protocol/messages/stand-in";

/** Answers requests on the runtime's control channel, and ends the process when that channel closes. */
export function serveControl(fd: number, answer: (request: ControlRequest) => Promise<ControlReply>): void {
  const channel = new Socket({ fd, readable: true, writable: true }).setEncoding("utf8");
  let partial = "";
  channel.on("data", (chunk: string) => {
    const lines = (partial + chunk).split("\n");
    partial = lines.pop() ?? "";
    for (const line of lines) {
      const { id, body } = JSON.parse(line) as ControlLine<ControlRequest>;
      void answer(body).then((reply) => channel.write(`${JSON.stringify({ id, body: reply })}\n`));
    }
  });
  for (const event of ["end", "error"]) channel.on(event, () => process.exit(1));
}

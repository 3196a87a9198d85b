// Runs in a pod's network namespace, and hands the runtime connections to the pod's localhost.
import { connect } from "node:net";
import { errnoOf } from "#base/errors";
import type { DialReply, DialRequest } from "#protocol/messages/runtime-helpers";

function dial(request: DialRequest, host: string, firstErrno?: string): void {
  const { id, port } = request;
  // The socket is paused, or this process would read and lose the greeting of a server that speaks first.
  const socket = connect({ host, port }).pause();
  socket.once("connect", () => process.send?.({ id } satisfies DialReply, socket));
  socket.once("error", (error) => {
    if (firstErrno) process.send?.({ id, errno: firstErrno } satisfies DialReply);
    else dial(request, "::1", errnoOf(error) ?? error.message);
  });
}

process.on("message", (request: DialRequest) => dial(request, "127.0.0.1"));
process.on("disconnect", () => process.exit());

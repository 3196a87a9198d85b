import type { Socket } from "node:net";

/**
 * Joins two sockets made with `allowHalfOpen`. An end passes on as an end, and an error as a reset.
 * Returns the function that separates them, after which neither affects the other.
 */
export function splice(a: Socket, b: Socket): () => void {
  let joined = true;
  for (const [from, to] of [
    [a, b],
    [b, a],
  ] as const) {
    from.setNoDelay(true).pipe(to);
    from.on("error", () => joined && reset(to));
    from.on("close", () => joined && to.destroySoon());
  }
  return () => {
    joined = false;
    a.unpipe(b);
    b.unpipe(a);
  };
}

/** Closes with a TCP reset where the socket's state allows one. */
export function reset(socket: Socket): void {
  if (socket.destroyed) return;
  // libuv refuses a reset once a shutdown is under way, and Node refuses one on a TLS socket.
  if (socket.connecting || socket.writableEnded || "encrypted" in socket) socket.destroy();
  else socket.resetAndDestroy();
}

import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { ChildEnd, InputPipe, Pipe, Pipes } from "./pipes.ts";

/**
 * Where sockets are created. A socket's path is limited to 104 bytes on macOS, and a state folder or $TMPDIR can
 * be longer.
 */
const FOLDER_PREFIX = "/tmp/kubedrill-socket-";

/** Makes a pair of connected sockets. Node has no socketpair(), so they connect through a private temporary folder. */
async function socketPair(): Promise<{ ours: Socket; childEnd: ChildEnd }> {
  const folder = mkdtempSync(FOLDER_PREFIX);
  const path = join(folder, "s");
  // The runtime must not read any data that is meant for the child.
  const server = createServer({ pauseOnConnect: true });
  try {
    await once(server.listen(path), "listening");
    const ours = connect(path);
    const [[theirs]] = (await Promise.all([once(server, "connection"), once(ours, "connect")])) as [
      [Socket],
      unknown,
    ];
    ours.on("error", () => ours.destroy());
    return { ours, childEnd: { stdio: theirs, close: () => theirs.destroy() } };
  } finally {
    server.close();
    rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * Pipes for macOS, made of sockets. Its kqueue reports the end of a socket but never that a named pipe's last
 * writer has gone, and a program there can open /dev/stdout on a socket.
 */
export class SocketPipes implements Pipes {
  async open(): Promise<Pipe> {
    const { ours, childEnd } = await socketPair();
    return { reader: ours, childEnd };
  }

  async openInput(): Promise<InputPipe> {
    const { ours, childEnd } = await socketPair();
    return { writer: ours, childEnd };
  }

  preallocate(): void {}
}

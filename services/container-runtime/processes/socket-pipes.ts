import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { ChildEnd, InputPipe, Pipe, Pipes } from "./pipes.ts";

/** A socket's path may have 104 bytes on macOS, and a state folder or $TMPDIR can be longer. */
const FOLDER_PREFIX = "/tmp/kubedrill-socket-";

/** Node has no socketpair(), so the two ends meet in a folder that only we may enter. */
async function socketPair(): Promise<{ ours: Socket; childEnd: ChildEnd }> {
  const folder = mkdtempSync(FOLDER_PREFIX);
  const path = join(folder, "s");
  // We must read nothing of what is meant for the child.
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
 * For macOS, whose kqueue never reports that a named pipe's last writer has gone. It does report a
 * socket's end, and there a program can open /dev/stdout on a socket.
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

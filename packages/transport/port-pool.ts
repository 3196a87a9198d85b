import { createServer, type Server } from "node:net";
import { UserError } from "#base/errors";
import type { Random } from "#base/random";
import { systemRandom } from "#base/system-random";

// The pool lies below the ranges that Linux and macOS use for outgoing connections, and below Kubernetes' node
// ports.
const FIRST_PORT = 12_000;
const BLOCK_SIZE = 16;
const BLOCKS = 1100;

function tryListen(port: number): Promise<Server | undefined> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.once("error", () => resolve(undefined));
    server.listen(port, "127.0.0.1", () => resolve(server.unref()));
  });
}

async function isUnused(port: number): Promise<boolean> {
  const trial = await tryListen(port);
  if (trial) await new Promise((resolve) => trial.ref().close(resolve));
  return trial !== undefined;
}

/**
 * A pool of loopback ports that stay reserved while nothing listens on them, as between a crash and a restart.
 * A pool claims a block by holding its first port, which every other kubedrill process respects.
 */
export class PortPool {
  private readonly free = new Set<number>();
  private readonly claims: Server[] = [];
  /** The claim that is under way. Callers share it, so that a burst of them does not claim a block each. */
  private claiming: Promise<void> | undefined;

  /** `random` chooses the blocks, so that pools seldom try the same ones. */
  constructor(private readonly random: Random = systemRandom) {}

  async take(): Promise<number> {
    for (;;) {
      const [port] = this.free;
      if (port === undefined) {
        this.claiming ??= this.claimBlock().finally(() => {
          this.claiming = undefined;
        });
        await this.claiming;
        continue;
      }
      this.free.delete(port);
      if (await isUnused(port)) return port;
    }
  }

  /** Takes a port that an earlier process had from its pool, unless another has claimed it since. */
  async retake(port: number): Promise<boolean> {
    const block = Math.floor((port - FIRST_PORT) / BLOCK_SIZE);
    if (block < 0 || block >= BLOCKS) return false;
    if (!this.free.has(port)) await this.claim(block);
    return this.free.delete(port) && isUnused(port);
  }

  /** Returns a port to the back of the queue, so that a stale route does not reach its next user soon. */
  release(port: number): void {
    this.free.add(port);
  }

  close(): void {
    this.free.clear();
    for (const claim of this.claims.splice(0)) claim.close();
  }

  private async claim(block: number): Promise<boolean> {
    const first = FIRST_PORT + block * BLOCK_SIZE;
    const claim = await tryListen(first);
    if (!claim) return false;
    this.claims.push(claim);
    for (let port = first + 1; port < first + BLOCK_SIZE; port++) this.free.add(port);
    return true;
  }

  private async claimBlock(): Promise<void> {
    const start = this.random.below(BLOCKS);
    for (let tried = 0; tried < BLOCKS; tried++) {
      if (await this.claim((start + tried) % BLOCKS)) return;
    }
    throw new UserError(
      `no loopback port is free between ${FIRST_PORT} and ${FIRST_PORT + BLOCKS * BLOCK_SIZE}`,
    );
  }
}

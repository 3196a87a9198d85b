import { spawn } from "node:child_process";
import { nodeArguments } from "#host/node-arguments";
import type { NetworkNamespace } from "#netfilter/network-namespace";
import { withTapDevice } from "#netfilter/shaping";
import { searchPath } from "#toolbox/programs";
import { macOf, type Delay } from "../../delay-line/frames.ts";
import { acceptReturns, addDetour, delayDetourOf, deleteDetour, DEVICE_PREFIX, runBatch } from "./detours.ts";
import type { Queues } from "./queues.ts";

const DEVICE = `${DEVICE_PREFIX}-tun`;
/** The frames that can wait to be read while the process is kept from running. */
const UNREAD_FRAMES = 20_000;

const nextHopOf = (queue: number): string => `169.254.1.${queue}`;

/** Delays packets in a process, the delay line. It runs for as long as there is a queue, and the device ends with it. */
export class TunQueues implements Queues<Delay> {
  private stopLine: (() => Promise<void>) | undefined;

  /** `onDeath` is called if the process ends unasked, which takes all the queues with it. */
  constructor(
    private readonly namespace: NetworkNamespace,
    private readonly distDirectory: string,
    private readonly onDeath: (cause: string) => void,
  ) {}

  async add(queues: ReadonlyMap<number, Delay>): Promise<void> {
    if (!this.stopLine) {
      await this.startLine();
      await acceptReturns(this.namespace, DEVICE);
    }
    await runBatch(this.namespace, "ip", [
      `link set ${DEVICE} txqueuelen ${UNREAD_FRAMES} up`,
      ...[...queues].flatMap(([number, delay]) => [
        `neighbour replace ${nextHopOf(number)} lladdr ${macOf(delay)} dev ${DEVICE} nud permanent`,
        ...addDetour(delayDetourOf(number), `via ${nextHopOf(number)} dev ${DEVICE} onlink`),
      ]),
    ]);
  }

  async remove(numbers: readonly number[], isLast: boolean): Promise<void> {
    if (isLast) await this.stopLine?.();
    await runBatch(this.namespace, "ip", numbers.map(delayDetourOf).map(deleteDetour), { force: true });
  }

  private startLine(): Promise<void> {
    const node = [process.execPath, ...nodeArguments(this.distDirectory, "delay-line")];
    const [program = "", ...args] = this.namespace.commandFor(withTapDevice(DEVICE, node));
    const child = spawn(program, args, { env: { PATH: searchPath() } });
    let errorOutput = "";
    child.on("error", (error) => (errorOutput = error.message));
    child.stderr.on("data", (chunk: Buffer) => (errorOutput = (errorOutput + chunk.toString()).slice(-2000)));
    const exited = new Promise<void>((resolve) => child.once("close", () => resolve()));
    const stop = (): Promise<void> => {
      this.stopLine = undefined;
      child.kill("SIGKILL");
      return exited;
    };
    return new Promise((resolve, reject) => {
      child.stdout.once("data", () => {
        this.stopLine = stop;
        resolve();
      });
      void exited.then(() => {
        const cause = errorOutput.trim() || "it was killed";
        reject(new Error(`the delay line did not start: ${cause}`));
        if (this.stopLine === stop) this.onDeath(cause);
      });
    });
  }
}

import type { NetworkNamespace } from "#netfilter/network-namespace";
import { addDetour, addLoop, deleteDetour, RATE_DETOUR, RATE_DEVICE, runBatch } from "./detours.ts";
import type { RateQueue } from "./queue-plan.ts";
import type { Queues, QueueTraits } from "./queues.ts";

const FRAME_BYTES = 1514;
const BURST_SECONDS = 0.01;
const BACKLOG_SECONDS = 0.1;
/** TCP sends ten packets before it hears of any. */
const MIN_BACKLOG_BYTES = 12 * FRAME_BYTES;

const burstBytes = ({ bitsPerSecond }: RateQueue): number =>
  Math.round(Math.max(2 * FRAME_BYTES, (bitsPerSecond / 8) * BURST_SECONDS));
const limitBytes = ({ bitsPerSecond }: RateQueue): number =>
  Math.round(Math.max(MIN_BACKLOG_BYTES, (bitsPerSecond / 8) * BACKLOG_SECONDS));

export const RATE_TRAITS: QueueTraits<RateQueue> = {
  keyOf: ({ key }) => key,
  drainMs: (queue) => 1000 + (8000 * limitBytes(queue)) / queue.bitsPerSecond,
  maxCount: 4000,
};

/** The class of a queue, as tc and nft write it. */
export const classOf = (queue: number): string => `1:${queue.toString(16)}`;

/** Caps rates with a token bucket for each queue. htb only sorts packets into them, by their priority. */
export class RateQueues implements Queues<RateQueue> {
  private hasDevice = false;

  constructor(private readonly namespace: NetworkNamespace) {}

  async add(queues: ReadonlyMap<number, RateQueue>): Promise<void> {
    const { namespace } = this;
    if (!this.hasDevice) {
      this.hasDevice = true;
      await addLoop(namespace, RATE_DEVICE);
      await runBatch(namespace, "tc", [`qdisc add dev ${RATE_DEVICE} root handle 1: htb`]);
      await runBatch(namespace, "ip", addDetour(RATE_DETOUR, `dev ${RATE_DEVICE}`));
    }
    const commands = [...queues].flatMap(([number, queue]) => [
      `class add dev ${RATE_DEVICE} parent 1: classid ${classOf(number)} htb rate 30gbit burst 4m cburst 4m quantum 65536`,
      `qdisc add dev ${RATE_DEVICE} parent ${classOf(number)} tbf rate ${queue.bitsPerSecond}bit ` +
        `burst ${burstBytes(queue)} limit ${limitBytes(queue)}`,
    ]);
    await runBatch(namespace, "tc", commands);
  }

  remove(numbers: readonly number[], isLast: boolean): Promise<void> {
    if (isLast) this.hasDevice = false;
    const commands = isLast
      ? [deleteDetour(RATE_DETOUR), `link delete ${RATE_DEVICE}`]
      : numbers.map((number) => `class delete dev ${RATE_DEVICE} classid ${classOf(number)}`);
    return runBatch(this.namespace, isLast ? "ip" : "tc", commands, { force: true });
  }
}

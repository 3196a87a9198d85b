import type { NetworkNamespace } from "#netfilter/network-namespace";
import { MAX_HELD_FRAMES } from "../../delay-line/delay-line.ts";
import type { Delay } from "../../delay-line/frames.ts";
import { addDetour, addLoop, delayDetourOf, deleteDetour, DEVICE_PREFIX, runBatch } from "./detours.ts";
import type { Queues } from "./queues.ts";

const deviceOf = (queue: number): string => `${DEVICE_PREFIX}-${queue}`;
const microseconds = (ms: number): string => `${Math.round(ms * 1000)}us`;

/** Delays packets in the kernel, with a device for each queue. */
export class NetemQueues implements Queues<Delay> {
  constructor(private readonly namespace: NetworkNamespace) {}

  async add(queues: ReadonlyMap<number, Delay>): Promise<void> {
    for (const [number, { delayMs, jitterMs }] of queues) {
      const device = deviceOf(number);
      const delay = `delay ${microseconds(delayMs)} ${microseconds(jitterMs)}`;
      await addLoop(this.namespace, device);
      await runBatch(this.namespace, "tc", [
        `qdisc add dev ${device} root netem limit ${MAX_HELD_FRAMES} ${delay}`,
      ]);
      await runBatch(this.namespace, "ip", addDetour(delayDetourOf(number), `dev ${device}`));
    }
  }

  remove(numbers: readonly number[]): Promise<void> {
    const commands = numbers.flatMap((number) => [
      deleteDetour(delayDetourOf(number)),
      `link delete ${deviceOf(number)}`,
    ]);
    return runBatch(this.namespace, "ip", commands, { force: true });
  }
}

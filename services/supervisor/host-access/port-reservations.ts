import { KeyedMutex } from "#base/keyed-mutex";
import type { PortReservation, ReservedPorts } from "#protocol/messages/supervision";
import type { PortPool } from "#transport/port-pool";

/** The loopback ports that are reserved for Services. They stay so while the API server or the proxy restarts. */
export class PortReservations {
  private readonly reserved = new Set<number>();
  private readonly mutex = new KeyedMutex();

  constructor(private readonly pool: PortPool) {}

  reserve(request: PortReservation): Promise<ReservedPorts> {
    return this.mutex.runExclusive(() => this.change(request));
  }

  private async change({ held, count }: PortReservation): Promise<ReservedPorts> {
    const { pool, reserved } = this;
    const kept = new Set(held);
    for (const port of reserved) {
      if (kept.has(port)) continue;
      reserved.delete(port);
      pool.release(port);
    }
    const lost: number[] = [];
    for (const port of kept) {
      const isOurs = reserved.has(port) || (await pool.retake(port));
      if (isOurs) reserved.add(port);
      else lost.push(port);
    }
    const fresh: number[] = [];
    while (fresh.length < count) {
      const port = await pool.take();
      reserved.add(port);
      fresh.push(port);
    }
    return { fresh, lost };
  }
}

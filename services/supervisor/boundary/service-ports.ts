import { messageOf } from "#base/errors";
import { KeyedMutex } from "#base/keyed-mutex";
import type { PortReservation, ReservedPorts, ToComponent, ToSupervisor } from "#protocol/messages/launch";
import type { PortPool } from "#transport/port-pool";

/** The loopback ports that are reserved for Services. They stay so while the API server or the proxy restarts. */
export class ServicePortReservations {
  private readonly reserved = new Set<number>();
  private readonly mutex = new KeyedMutex();

  constructor(private readonly pool: PortPool) {}

  /** Answers a message of the API server's, if it asks for ports. */
  handle(message: ToSupervisor, reply: (answer: ToComponent) => void): void {
    if (message.type !== "reserve-ports") return;
    const { type, id, request } = message;
    this.mutex
      .runExclusive(() => this.reserve(request))
      .then(
        (answer) => reply({ type, id, answer }),
        (error: unknown) => reply({ type, id, refusal: messageOf(error) }),
      );
  }

  private async reserve({ held, count }: PortReservation): Promise<ReservedPorts> {
    const { pool, reserved } = this;
    const kept = new Set(held);
    for (const port of reserved) {
      if (kept.has(port)) continue;
      reserved.delete(port);
      pool.release(port);
    }
    const lost: number[] = [];
    for (const port of kept) {
      if (reserved.has(port) || (await pool.retake(port))) reserved.add(port);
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

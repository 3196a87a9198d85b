import type { Bus, BusListener } from "#transport/bus";
import type { SimulatedProcess } from "./process.ts";

/** nats-server's default. */
const MAX_PAYLOAD_BYTES = 2 ** 20;

interface Subscription {
  readonly pattern: readonly string[];
  readonly listener: BusListener;
  readonly process: SimulatedProcess;
}

/** As in NATS, `*` matches one part of a subject, and `>` matches one or more at its end. */
function matches(pattern: readonly string[], subject: readonly string[]): boolean {
  const hasRightLength =
    pattern.at(-1) === ">" ? subject.length >= pattern.length : subject.length === pattern.length;
  return hasRightLength && pattern.every((part, at) => part === "*" || part === ">" || part === subject[at]);
}

/** The replacement for NATS in a simulated cluster. Subscriptions outlast the server, as a client renews them. */
export class MemoryBroker {
  private readonly subscriptions = new Set<Subscription>();
  private server: SimulatedProcess | undefined;

  /** Messages pass through this process from now on. They wait while it is paused, and are lost once it is killed. */
  serveIn(process: SimulatedProcess): void {
    this.server = process;
  }

  busFor(process: SimulatedProcess): Bus {
    const unsubscribers = new Set<() => void>();
    const close = (): void => unsubscribers.forEach((unsubscribe) => unsubscribe());
    process.closeOnKill(close);
    return {
      maxPayloadBytes: MAX_PAYLOAD_BYTES,
      publish: (subject, payload) => {
        if (!process.state.isKilled) this.server?.state.run(() => this.deliver(subject.split("."), payload));
      },
      subscribe: (subject, listener) => {
        const subscription = { pattern: subject.split("."), listener, process };
        const unsubscribe = (): void => {
          this.subscriptions.delete(subscription);
          unsubscribers.delete(unsubscribe);
        };
        this.subscriptions.add(subscription);
        unsubscribers.add(unsubscribe);
        return unsubscribe;
      },
      close: () => Promise.resolve(close()),
    };
  }

  private deliver(subject: readonly string[], payload: Uint8Array): void {
    for (const subscription of this.subscriptions) {
      if (!matches(subscription.pattern, subject)) continue;
      subscription.process.clock.nextTurn(() => {
        if (this.subscriptions.has(subscription)) subscription.listener(payload);
      });
    }
  }
}

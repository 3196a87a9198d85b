import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import { realMs } from "#base/time";
import type { FromGuest, ToGuest } from "#protocol/messages/launch";
import { componentsOn } from "#protocol/names/component-names";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import type { MessageListener, Run } from "../processes/process-run.ts";
import type { ProcessSpec, SupervisedProcess } from "../processes/supervised-process.ts";

const RESEND_DELAY = realMs(100);

const ORDERS: Partial<Record<NodeJS.Signals, "kill" | "pause" | "resume">> = {
  SIGKILL: "kill",
  SIGTERM: "kill",
  SIGSTOP: "pause",
  SIGCONT: "resume",
};

interface Life {
  readonly onMessage: MessageListener;
  readonly end: (how: string) => void;
}

/**
 * The process that holds the hollow nodes. Their agents and runtimes are components like any other, so
 * faults, restarts and questions work on them unchanged; only their signals travel as messages.
 */
export class HollowHost {
  private readonly lives = new Map<number, Life>();
  private lastLife = 0;
  private outbox: ToGuest[] = [];
  private coming: Promise<void> | undefined;
  private begun = false;

  constructor(
    private readonly host: SupervisedProcess,
    private readonly clock: Clock,
  ) {
    host.on("message", (message) => {
      if (message.type === "guests") for (const each of message.messages) this.receive(each);
    });
    host.on("state", (state) => {
      if (state === "running") return;
      this.outbox = [];
      for (const life of this.lives.values()) life.end(`${host.name} ended: ${host.lastDeath}`);
    });
  }

  partsOf(node: NodeConfig): ProcessSpec[] {
    const place = { commandPrefix: () => this.running().then(() => []), commandPid: () => undefined };
    return componentsOn(node.name).map((name) => ({
      ...this.host.spec,
      name,
      place,
      asGuest: (onMessage) => this.begin(name, node, onMessage),
    }));
  }

  /** The first guest starts it. Thousands share one wait. */
  private running(): Promise<void> {
    if (!this.begun) this.host.start();
    this.begun = true;
    return (this.coming ??= this.host.ready().finally(() => (this.coming = undefined)));
  }

  private begin(guest: string, node: NodeConfig, onMessage: MessageListener): Run {
    const { host, lives } = this;
    if (host.state !== "running") throw new UserError(`${host.name} is ${host.state}`);
    const life = ++this.lastLife;
    const exited = new Promise<string>((resolve) => {
      const end = (how: string): void => {
        lives.delete(life);
        resolve(how);
      };
      lives.set(life, { onMessage, end });
    });
    this.post({ guest, life, type: "start", node });
    return {
      exited,
      get pid() {
        return lives.has(life) ? host.pid : undefined;
      },
      send: (message) => {
        if (!lives.has(life)) return false;
        if (message.type === "link" || message.type === "ask") this.post({ guest, life, ...message });
        return true;
      },
      signal: (name) => {
        const type = ORDERS[name];
        if (!type || !lives.has(life)) return;
        this.post({ guest, life, type });
        if (type === "kill") lives.get(life)?.end(`killed by ${name}`);
      },
    };
  }

  private receive(message: FromGuest): void {
    const life = this.lives.get(message.life);
    if (message.type === "failed") life?.end(message.message);
    else life?.onMessage(message);
  }

  /** A fault to a zone is one message, so its nodes fail in the same instant. */
  private post(message: ToGuest): void {
    if (this.outbox.push(message) === 1) setImmediate(() => this.flush());
  }

  private flush(): void {
    if (this.outbox.length === 0) return;
    if (this.host.send({ type: "guests", messages: this.outbox })) this.outbox = [];
    else this.clock.after(RESEND_DELAY, () => this.flush());
  }
}

import { Agent, get, type ClientRequestArgs } from "node:http";
import type { Socket } from "node:net";
import type { Clock } from "#kit/clock";
import { errnoOf } from "#kit/errors";
import { reset } from "#kit/splice";
import { workloadMs } from "#kit/time";
import type { Dialling } from "./gateway-client.ts";
import type { Cause, Outcome } from "./tally.ts";

/** As Go's client keeps one. A server's `Keep-Alive: timeout` shortens it. */
const MAX_IDLE_MS = 90_000;

export interface HttpTarget {
  readonly dial: (dialling: Dialling) => Socket;
  /** The Host header. */
  readonly authority: string;
  readonly path: string;
  readonly timeoutMs: number;
  readonly keepAlive: boolean;
}

type Created = (error: Error | null, socket: Socket) => void;

/** A pool in which each request opens its own connection if none is idle, so none waits for another. */
class DiallingAgent extends Agent {
  override createConnection(options: ClientRequestArgs, created?: Created): undefined {
    if (created) (options as { open: (created: Created) => void }).open(created);
  }
}

/** Sends GET requests, never retries one, and says how and on which pod each ended. */
export class HttpSender {
  private readonly agent: Agent;
  private readonly pods = new WeakMap<Socket, string | undefined>();

  constructor(
    private readonly target: HttpTarget,
    private readonly clock: Clock,
  ) {
    // Taking idle connections in turn keeps all of them, and so all their pods, in use.
    this.agent = new DiallingAgent({ keepAlive: target.keepAlive, scheduling: "fifo", timeout: MAX_IDLE_MS });
  }

  send(done: (outcome: Outcome) => void): void {
    const { dial, authority, path, timeoutMs, keepAlive } = this.target;
    let socket: Socket | undefined;
    let pod: string | undefined;
    let ended = false;
    const end = (outcome: Outcome): void => {
      if (ended) return;
      ended = true;
      timer.cancel();
      done(outcome);
    };
    const fail = (cause: Cause): void => {
      if (!ended && socket) reset(socket);
      end({ cause, pod });
    };
    const timer = this.clock.after(workloadMs(timeoutMs), () => fail("timeout"));

    const open = (created: Created): void => {
      socket = dial({
        routed: (name) => (pod = name),
        connected: (connection) => {
          this.pods.set(connection, pod);
          created(null, connection);
        },
        failed: fail,
      });
    };
    const headers = [
      "Host",
      authority,
      "User-Agent",
      "kubedrill",
      "Connection",
      keepAlive ? "keep-alive" : "close",
    ];
    const options = { agent: this.agent, path, headers, open };
    get(options, (response) => {
      response.on("end", () => end({ status: response.statusCode ?? 0, pod }));
      response.on("error", () => fail("reset")).resume();
    })
      .on("socket", (connection) => {
        socket = connection.resume();
        pod = this.pods.get(connection);
      })
      .on("error", (error) => fail(errnoOf(error)?.startsWith("HPE_") ? "not-http" : "reset"));
  }

  close(): void {
    this.agent.destroy();
  }
}

// A component's end of the IPC channel to the supervisor. Only a `main.ts` uses it.
import type { Socket } from "node:net";
import { Registry } from "prom-client";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { systemRandom } from "#base/system-random";
import type { Launch } from "#protocol/messages/launch";
import type {
  LaunchMessage,
  LaunchOutcome,
  ToComponent,
  ToSupervisor,
} from "#protocol/messages/parent-channel";
import type { Address } from "#protocol/names/network";
import { createLogger } from "#telemetry/logger";
import { registerProcessMetrics } from "#telemetry/metrics";

type Start<L extends Launch> = (message: LaunchMessage<L>, deps: ComponentDeps) => Promise<void>;

/**
 * Waits for the launch message, calls `start`, and reports the outcome to the supervisor.
 * The process exits on SIGTERM and when the supervisor is gone; clean up in `process.on("exit")`.
 */
export function runChildProcess<L extends Launch>(start: Start<L>): void {
  if (!process.send) {
    console.error("This is a part of a cluster; start one with `kubedrill up`.");
    process.exit(2);
  }
  process.on("disconnect", () => process.exit(0));
  process.on("SIGTERM", () => process.exit(0));
  process.once("message", (message: LaunchMessage<L>) => launch(message, start));
}

function launch<L extends Launch>(message: LaunchMessage<L>, start: Start<L>): void {
  const log = createLogger(message.launch.name);
  const metrics = new Registry();
  registerProcessMetrics(metrics);
  const deps = { clock: systemClock(message.launch.speedHistory), random: systemRandom, log, metrics };

  const fail = (error: unknown): void => {
    log.fatal({ err: error }, messageOf(error));
    report({ type: "failed", message: messageOf(error) }, () => process.exit(1));
  };
  process.on("uncaughtException", fail);
  start(message, deps).then(() => {
    log.info("ready");
    report({ type: "ready" });
  }, fail);
}

function report(outcome: LaunchOutcome, onSent = (): void => {}): void {
  // With a callback, a closed channel is not an error event; "disconnect" ends the process anyway.
  process.send?.(outcome, onSent);
}

/** Listens for the sockets that the supervisor hands to this process. */
export function onHandedConnection(listener: (socket: Socket, target: Address) => void): void {
  process.on("message", (message: ToComponent, socket) => {
    if (message.type === "connection" && socket) listener(socket as Socket, message.target);
  });
}

/** Hands a socket to the supervisor, which connects it to `target` on the host. */
export function handConnectionToSupervisor(socket: Socket, target: Address): void {
  process.send?.({ type: "connection", target } satisfies ToSupervisor, socket, {}, (error) => {
    if (error) socket.destroy();
  });
}

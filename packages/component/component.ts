import { randomInt } from "node:crypto";
import { Registry } from "prom-client";
import { messageOf, UserError } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { systemRandom } from "#base/system-random";
import type { Launch, ToComponent, ToSupervisor } from "#protocol/messages/launch";
import { createLogger } from "#telemetry/logger";
import { registerProcessMetrics } from "#telemetry/metrics";
import { grpcTransport } from "#transport/grpc-transport";
import type { ServiceDeps } from "./service-deps.ts";

type PortsAnswer = Omit<Extract<ToComponent, { type: "reserve-ports" }>, "type">;

/**
 * The `main` of every supervised process. `start` resolves once the component is usable.
 * The process exits on SIGTERM and when the supervisor is gone; clean up in `process.on("exit")`.
 */
export function runComponent<L extends Launch>(start: (deps: ServiceDeps<L>) => Promise<void>): void {
  if (!process.send) {
    console.error("This is a part of a cluster; start one with `kubedrill up`.");
    process.exit(2);
  }
  process.on("disconnect", () => process.exit(0));
  process.on("SIGTERM", () => process.exit(0));
  process.once("message", (first: ToComponent) => {
    if (first.type === "launch") launchComponent(first.launch as L, start);
  });
}

function launchComponent<L extends Launch>(launch: L, start: (deps: ServiceDeps<L>) => Promise<void>): void {
  const clock = systemClock(launch.speedHistory);
  const log = createLogger(launch.name);
  const metrics = new Registry();
  registerProcessMetrics(metrics);

  // With a callback, a closed channel is not an error event; "disconnect" ends the process anyway.
  const tell = (message: ToSupervisor, then = (): void => {}): void => void process.send?.(message, then);
  const fail = (error: unknown): void => {
    log.fatal({ err: error }, messageOf(error));
    tell({ type: "failed", message: messageOf(error) }, () => process.exit(1));
  };
  process.on("uncaughtException", fail);

  const handlers = new Map<string, (question: never) => unknown>([
    ["metrics", () => metrics.metrics()],
    ["alive", () => true],
  ]);
  const reply = async (id: number, topic: string, question: unknown): Promise<void> => {
    try {
      const handler = handlers.get(topic);
      if (!handler) throw new UserError(`${launch.name} cannot answer that yet`);
      tell({ type: "answer", id, answer: await handler(question as never) });
    } catch (error) {
      if (!(error instanceof UserError)) log.error({ err: error, topic }, "could not answer");
      tell({ type: "answer", id, refusal: messageOf(error) });
    }
  };

  // An answer meant for an earlier life of this process must match no request of this one.
  let lastId = randomInt(2 ** 40);
  const askers = new Map<number, (answer: PortsAnswer) => void>();
  const askForPorts = (messageFor: (id: number) => ToSupervisor): Promise<PortsAnswer> =>
    new Promise((resolve) => {
      askers.set(++lastId, resolve);
      tell(messageFor(lastId));
    });
  process.on("message", (message: ToComponent) => {
    if (message.type === "speed") clock.setSpeedHistory(message.history);
    if (message.type === "ask") void reply(message.id, message.topic, message.question);
    if (message.type === "host-ports" || message.type === "reserve-ports") {
      askers.get(message.id)?.(message);
      askers.delete(message.id);
    }
  });

  start({
    launch,
    clock,
    log,
    metrics,
    random: systemRandom,
    rpc: grpcTransport(log),
    exit: () => process.exit(1),
    answer: (topic, handler) => void handlers.set(topic, handler),
    announceLeading: () => tell({ type: "leading" }),
    onLink: (listener) =>
      void process.on("message", (message: ToComponent) => {
        if (message.type === "link") listener(message.state);
      }),
    onCutOffNodes: (listener) =>
      void process.on("message", (message: ToComponent) => {
        if (message.type === "cut-off-nodes") listener(message.nodes);
      }),
    setHostPorts: async (wanted) => void (await askForPorts((id) => ({ type: "host-ports", id, wanted }))),
    async reservePorts(request) {
      const { answer, refusal } = await askForPorts((id) => ({ type: "reserve-ports", id, request }));
      if (!answer) throw new UserError(refusal);
      return answer;
    },
  }).then(() => {
    log.info("ready");
    tell({ type: "ready" });
  }, fail);
}

import { Flags, requireNoArguments } from "../shared/flags.ts";
import { grpcHealthServer } from "../shared/grpc-health.ts";
import { listen, pathOf, reply, serveHttp } from "../shared/listen.ts";
import { exitAsGoDoes, log, onStopSignal } from "../shared/process.ts";

const HEALTHY_SECONDS = 10;

/** `agnhost liveness`: `/healthz` succeeds for the first ten seconds, and fails from then on. */
export async function liveness(args: readonly string[]): Promise<void> {
  requireNoArguments(args);
  onStopSignal(exitAsGoDoes);
  await serveHttp(8080, ({ url }, response) => {
    const seconds = process.uptime();
    if (pathOf(url) === "/started") reply(response, 200, `${seconds}s`);
    else if (pathOf(url) !== "/healthz") reply(response, 404, "404 page not found\n");
    else if (seconds > HEALTHY_SECONDS) reply(response, 500, `error: ${seconds}`);
    else reply(response, 200, "ok");
  });
  log("kubedrill's agnhost is listening on 8080");
}

/** `agnhost grpc-health-checking`: a gRPC health server whose status can be changed over HTTP. */
export async function grpcHealthChecking(args: readonly string[]): Promise<void> {
  const flags = new Flags(args, {
    port: "5000",
    "http-port": "8080",
    "delay-unhealthy-sec": "-1",
    service: "",
  });
  const delaySeconds = flags.integer("delay-unhealthy-sec", -(2 ** 31), 2 ** 31);
  let forced: boolean | undefined;
  const isServing = (): boolean => forced ?? (delaySeconds < 0 || process.uptime() < delaySeconds);

  onStopSignal(exitAsGoDoes);
  const health = grpcHealthServer("kubedrill's agnhost", (service) => {
    if (service !== flags.text("service")) return "SERVICE_UNKNOWN";
    return isServing() ? "SERVING" : "NOT_SERVING";
  });
  await listen(health, flags.port("port"));
  await serveHttp(flags.port("http-port"), ({ url }, response) => {
    const path = pathOf(url);
    if (path !== "/make-serving" && path !== "/make-not-serving") {
      return reply(response, 404, "404 page not found\n");
    }
    forced = path === "/make-serving";
    reply(response, 200, "ok");
  });
  log(`kubedrill's agnhost is listening on ${flags.port("port")}`);
}

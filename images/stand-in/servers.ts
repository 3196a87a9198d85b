import type { IncomingMessage, Server as HttpServer, ServerResponse } from "node:http";
import { createServer, type Server, type Socket } from "node:net";
import type { StandInPort, StandInSetup } from "#cluster/stand-in";
import { grpcHealthServer } from "../shared/grpc-health.ts";
import { HTTP_OPTIONS, httpServer, listen, reply, serveUdp } from "../shared/listen.ts";
import type { App } from "./app.ts";
import { selfSignedCertificate } from "./certificate.ts";
import { kindsOfService, listenersFor, router } from "./decisions.ts";
import { HOPS_HEADER } from "./dependencies.ts";

export const introduction = ({ image, pod }: StandInSetup): string =>
  `kubedrill stand-in for image ${image} in pod ${pod}`;

const metricsOf = ({ answered, inFlight }: App): string => `\
# HELP http_requests_total Requests answered, not counting probes and scrapes.
# TYPE http_requests_total counter
http_requests_total{code="200"} ${answered.ok}
http_requests_total{code="503"} ${answered.failed}
# HELP http_requests_in_flight Requests at work or waiting for a worker.
# TYPE http_requests_in_flight gauge
http_requests_in_flight ${inFlight}
`;

/** Hands HTTP/2 connections to one server and the rest to another, so that a gRPC port takes load too. */
function eitherProtocol(http2: Server, http1: HttpServer): Server {
  return createServer({ noDelay: true }, (socket: Socket) => {
    socket.on("error", () => undefined);
    socket.once("data", (first: Buffer) => {
      socket.pause().unshift(first);
      if (first.toString("latin1", 0, 3) === "PRI") http2.emit("connection", socket);
      else http1.emit("connection", socket.resume());
    });
  });
}

/** The stand-in's open ports. */
export class Servers {
  private readonly open: { close(): unknown }[] = [];
  private readonly route: ReturnType<typeof router>;
  private closing = false;

  constructor(
    private readonly setup: StandInSetup,
    private readonly app: App,
  ) {
    this.route = router(setup);
  }

  async listen(): Promise<void> {
    await Promise.all(listenersFor(this.setup.ports).map((port) => this.listenOn(port)));
  }

  /** Refuses new connections and closes idle ones; the others close after their reply. */
  close(): void {
    this.closing = true;
    for (const server of this.open.splice(0)) server.close();
  }

  private async listenOn({ number, protocol, isGuess }: StandInPort): Promise<void> {
    if (protocol === "udp") {
      this.open.push(await serveUdp(number, (message) => message));
      return;
    }
    const server = this.serverFor(protocol);
    this.open.push(server);
    await listen(server, number).catch((error: unknown) => {
      if (!isGuess || (error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    });
  }

  private serverFor(protocol: StandInPort["protocol"]): Server {
    const handle = (request: IncomingMessage, response: ServerResponse): void =>
      void this.answer(request, response);
    if (protocol === "https") {
      const options = { ...HTTP_OPTIONS, ...selfSignedCertificate() };
      return process.getBuiltinModule("node:https").createServer(options, handle);
    }
    if (protocol !== "grpc") return httpServer(handle);
    const health = grpcHealthServer("the kubedrill stand-in", async (service) =>
      (await this.app.probe(kindsOfService(service))) === undefined ? "serving" : "not-serving",
    );
    return eitherProtocol(health, httpServer(handle));
  }

  private async answer({ url, headers }: IncomingMessage, response: ServerResponse): Promise<void> {
    const route = this.route(url, headers["user-agent"]);
    if (route === "metrics") return reply(response, 200, metricsOf(this.app), "text/plain; version=0.0.4");
    const hops = Number(headers[HOPS_HEADER]) || 0;
    const failure = await (route === "request" ? this.app.request(hops) : this.app.probe(route, hops));
    if (this.closing) response.setHeader("connection", "close");
    reply(response, failure === undefined ? 200 : 503, `${introduction(this.setup)}: ${failure ?? "ok"}\n`);
  }
}

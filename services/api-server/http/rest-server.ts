import { ServerResponse, type IncomingMessage } from "node:http";
import { ApiError } from "#kube/api-error";
import { UNDELAYED_HEADER } from "#protocol/messages/faults";
import { unauthorized, type AccessControl } from "../auth/access-control.ts";
import type { Credentials } from "../auth/authenticators.ts";
import { checkVerb, resourceAttributes, type Core } from "../core/core.ts";
import { toJson } from "../core/request.ts";
import { methodNotAllowed, toApiError } from "../errors/api-errors.ts";
import type { RequestDelay } from "../request-delay.ts";
import type { Observed, RequestMetrics } from "../telemetry/request-metrics.ts";
import { Exchange } from "./http-call.ts";
import type { HttpContext } from "./http-deps.ts";
import type { HttpHandlers } from "./listen-https.ts";
import { ServerPages } from "./non-resource-handler.ts";
import { serveResource } from "./resource-requests.ts";
import { routeOf, verbOf } from "./route.ts";

/** A request that asks for an upgrade may get an ordinary answer, which is the last on its connection. */
function upgradeExchange(request: IncomingMessage, head: Buffer): Exchange {
  const { socket } = request;
  socket.on("error", () => socket.destroy());
  socket.setNoDelay(true).unshift(head);
  const response = new ServerResponse(request);
  response.shouldKeepAlive = false;
  // This fails if the client did not wait for the answer to its last request.
  try {
    response.assignSocket(socket);
  } catch {
    socket.destroy();
  }
  socket.on("drain", () => response.emit("drain"));
  response.once("finish", () => socket.destroySoon());
  return new Exchange(request, response, true);
}

function credentialsOf({ headers }: IncomingMessage): Credentials {
  const token = /^bearer (.+)$/i.exec(headers.authorization ?? "")?.[1];
  if (!token) throw unauthorized();
  return { type: "bearer", token };
}

function untilClosed(response: ServerResponse): AbortSignal {
  const closed = new AbortController();
  response.once("close", () => closed.abort());
  return closed.signal;
}

/** The Kubernetes API. Until `open`, it says that it is starting. */
export class HttpApi {
  private serving: { readonly core: Core; readonly pages: ServerPages } | undefined;

  constructor(
    private readonly access: AccessControl,
    private readonly requestMetrics: RequestMetrics,
    private readonly delay: RequestDelay,
    private readonly context: HttpContext,
  ) {}

  readonly handlers: HttpHandlers = {
    request: (request, response) => void this.handle(new Exchange(request, response)),
    upgrade: (request, _socket, head) => void this.handle(upgradeExchange(request, head)),
  };

  open(core: Core): void {
    this.serving = { core, pages: new ServerPages(core, this.context) };
  }

  private async handle(exchange: Exchange): Promise<void> {
    const { response } = exchange;
    const observed = this.requestMetrics.begin();
    try {
      await this.serve(exchange, observed);
    } catch (failure) {
      const error = toApiError(failure, this.context.log);
      // Once a stream has begun, only a broken connection tells the client that it is incomplete.
      if (response.headersSent || response.statusCode === 101) exchange.request.socket.destroy();
      else {
        // client-go waits and tries again only if the header says so.
        const { retryAfterSeconds } = error.details ?? {};
        if (retryAfterSeconds) response.setHeader("Retry-After", retryAfterSeconds);
        exchange.send(error.code, toJson(error.toStatus()));
      }
    }
    this.requestMetrics.end(observed, response.statusCode);
  }

  private async serve(exchange: Exchange, observed: Observed): Promise<void> {
    const { method, headers } = exchange.request;
    if (this.delay.isActive && !headers[UNDELAYED_HEADER])
      await this.delay.wait(untilClosed(exchange.response));
    const user = await this.access.authenticate(credentialsOf(exchange.request));
    if (!this.serving) {
      throw new ApiError(
        503,
        "ServiceUnavailable",
        "the API server is starting, and waits for the cluster's store",
      );
    }
    const { core, pages } = this.serving;
    const route = !core.aggregator.serves(exchange.path) && routeOf(exchange.path, core.registry);
    if (!route) {
      if (method !== "GET" && method !== "HEAD") throw methodNotAllowed();
      await this.access.authorize({ user, verb: "get", path: exchange.path });
      return pages.serve(exchange);
    }
    observed.verb = verbOf(method, route, exchange.flag("watch") ?? false);
    checkVerb(observed.verb, route.target);
    observed.target = route.target;
    await this.access.authorize(resourceAttributes(user, observed.verb, route.target));
    return serveResource(exchange, { user, verb: observed.verb, target: route.target }, core, this.context);
  }
}

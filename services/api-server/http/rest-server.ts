import { ServerResponse, type IncomingMessage } from "node:http";
import { ApiError } from "#kube/api-error";
import { RBAC_GROUP } from "#kube/rbac";
import { UNDELAYED_HEADER } from "#protocol/messages/faults";
import type { ApiFaults } from "../api-faults/api-faults.ts";
import { unauthorized, type AccessControl } from "../auth/access-control.ts";
import type { Credentials } from "../auth/authenticators.ts";
import { IMPERSONATION_PREFIX, impersonationOf } from "../auth/impersonation.ts";
import { isPrivileged, type UserInfo } from "../auth/user.ts";
import { checkVerb, type Core } from "../core/core.ts";
import { toJson } from "../core/request.ts";
import { methodNotAllowed, toApiError } from "../errors/api-errors.ts";
import type { MaybePromise } from "../maybe-promise.ts";
import type { RequestDelay } from "../request-delay.ts";
import type { ServiceAccountTokens } from "../service-accounts/tokens.ts";
import type { ObservedRequest, RequestMetrics } from "../telemetry/request-metrics.ts";
import { faultableWatch } from "./faultable-watch.ts";
import { proxyToRemote } from "./aggregated-proxy.ts";
import type { HttpDeps } from "./http-deps.ts";
import type { HttpHandlers } from "./listen-https.ts";
import { NonResourceHandler } from "./non-resource-handler.ts";
import { serveResource } from "./resource-requests.ts";
import { RestCall } from "./rest-call.ts";
import { attributesOf, routeOf, targetOf, verbOf } from "./route.ts";

/**
 * Wraps a request that asks for an upgrade. It may still get an ordinary response, which is then the last on its
 * connection.
 */
function upgradeCall(request: IncomingMessage, head: Buffer): RestCall {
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
  return new RestCall(request, response, true);
}

function credentialsOf({ headers }: IncomingMessage): Credentials {
  const token = /^bearer (.+)$/i.exec(headers.authorization ?? "")?.[1];
  if (!token) throw unauthorized();
  return { type: "bearer", token };
}

/** Returns the user that a request acts as. Its impersonation headers are removed, so that nothing forwards them. */
async function actingUser(
  access: AccessControl,
  caller: UserInfo,
  request: IncomingMessage,
): Promise<UserInfo> {
  const names = Object.keys(request.headers).filter((name) => name.startsWith(IMPERSONATION_PREFIX));
  const impersonation = names.length > 0 ? impersonationOf(caller, request.headersDistinct) : undefined;
  for (const check of impersonation?.checks ?? []) await access.authorize(check);
  for (const name of names) delete request.headers[name];
  return impersonation?.user ?? caller;
}

/** What the server needs for access control, besides the core. */
interface HttpAccess {
  readonly faults: ApiFaults;
  readonly tokens: ServiceAccountTokens;
  readonly storeDefaultPolicy: () => MaybePromise<void>;
}

function untilClosed(response: ServerResponse): AbortSignal {
  const closed = new AbortController();
  response.once("close", () => closed.abort());
  return closed.signal;
}

/** Serves the Kubernetes API over HTTP. Until `open` is called, it answers that the server is starting. */
export class RestServer {
  private opened:
    (HttpAccess & { readonly core: Core; readonly nonResources: NonResourceHandler }) | undefined;

  constructor(
    private readonly requestMetrics: RequestMetrics,
    private readonly delay: RequestDelay,
    private readonly deps: HttpDeps,
  ) {}

  readonly handlers: HttpHandlers = {
    request: (request, response) => void this.handle(new RestCall(request, response)),
    upgrade: (request, _socket, head) => void this.handle(upgradeCall(request, head)),
  };

  open(core: Core, access: HttpAccess): void {
    this.opened = { ...access, core, nonResources: new NonResourceHandler(core, access.tokens, this.deps) };
  }

  private async handle(call: RestCall): Promise<void> {
    const { response } = call;
    const observed = this.requestMetrics.begin();
    try {
      await this.serve(call, observed);
    } catch (failure) {
      const error = toApiError(failure, this.deps.log);
      // Once a stream has begun, only a broken connection tells the client that it is incomplete.
      if (response.headersSent || response.statusCode === 101) call.request.socket.destroy();
      else {
        // client-go waits and tries again only if the header says so.
        const { retryAfterSeconds } = error.details ?? {};
        if (retryAfterSeconds) response.setHeader("Retry-After", retryAfterSeconds);
        call.send(error.code, toJson(error.toStatus()));
      }
    }
    this.requestMetrics.end(observed, response.statusCode);
  }

  private async serve(call: RestCall, observed: ObservedRequest): Promise<void> {
    const { method, headers } = call.request;
    if (this.delay.isActive && !headers[UNDELAYED_HEADER]) await this.delay.wait(untilClosed(call.response));
    const credentials = credentialsOf(call.request);
    if (!this.opened) {
      throw new ApiError(
        503,
        "ServiceUnavailable",
        "the API server is starting, and waits for the cluster's store",
      );
    }
    const { core, nonResources, faults, storeDefaultPolicy } = this.opened;
    const { access } = core;
    const caller = await access.authenticate(credentials);
    const user = await actingUser(access, caller, call.request);

    // A request is authorized from its URL alone, so a refusal says nothing of what the server has.
    const route = routeOf(call.path);
    if (route) observed.verb = verbOf(method, route, call.flag("watch") ?? false);
    const attributes = route
      ? attributesOf(user, observed.verb, route, call.text("fieldSelector"))
      : { user, verb: method?.toLowerCase() ?? "", path: call.path };
    if (faults.isActive) await faults.strike({ ...attributes, user: caller }, () => call.closeSignal());
    await access.authorize(attributes);
    const remote = core.remoteApis.atPath(call.path);
    if (remote) return proxyToRemote(call, remote, user);
    if (!route || core.aggregator.serves(call.path)) {
      if (method !== "GET" && method !== "HEAD") throw methodNotAllowed();
      return nonResources.serve(call);
    }
    const target = targetOf(route, core.registry);
    checkVerb(observed.verb, target);
    observed.target = target;
    if (target.resource.rules.deprecation) call.warn(target.resource.rules.deprecation);
    if (route.group === RBAC_GROUP || route.plural === "selfsubjectrulesreviews") await storeDefaultPolicy();
    if (observed.verb === "watch" && !isPrivileged(caller))
      faults.follow({ ...attributes, user: caller }, faultableWatch(call));
    return serveResource(call, { user, verb: observed.verb, target }, core, this.deps);
  }
}

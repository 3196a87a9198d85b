import { STATUS_CODES, type IncomingMessage, type ServerResponse } from "node:http";
import type { Http2ServerResponse } from "node:http2";
import type { Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import type { ComponentDeps } from "#base/component-deps";
import { realMs } from "#base/time";
import { redirectOf, rewrittenTarget } from "#ingress/filters";
import { forwardingTo, pickBackend, requestHeadOf, ruleFor, type Frontend, type Rule } from "#ingress/rules";
import type { RouteFilter } from "#kube/gateway";
import type { CallTally } from "#pod-network/call-tally";
import { CAUSE_HEADER, POD_HEADER, TRACE_HEADER, type IngressCause } from "#protocol/messages/ingress";
import { counter } from "#telemetry/metrics";
import { splice } from "#transport/splice";
import type { Endpoint, EndpointTable } from "./endpoint-table.ts";
import {
  bodyLengthOf,
  endToEndHeaders,
  hostOf,
  rawHeadOf,
  requestHeadersOf,
  responseHeadersOf,
  type ClientRequest,
} from "./headers.ts";
import type { PodConnections } from "./pod-connections.ts";
import type { PodRequest, PodResponse, TryResult } from "./pod-requests.ts";
import { nextStep } from "./retries.ts";

/** A larger body, or one of unknown length, is streamed. Its request is not tried again once it has been sent. */
const MAX_KEPT_BODY_BYTES = 2 ** 20;
const NO_BODY = Buffer.alloc(0);

export type ClientResponse = ServerResponse | Http2ServerResponse;

const STATUS_OF_CAUSE: Readonly<Partial<Record<IngressCause, number>>> = {
  "no-endpoint": 503,
  overloaded: 503,
  timeout: 504,
};

/** The status with which the controller reports that no pod answered. */
export const statusOfCause = (cause: IngressCause): number => STATUS_OF_CAUSE[cause] ?? 502;

export interface ExchangeDeps extends ComponentDeps {
  readonly endpoints: EndpointTable;
  readonly connections: PodConnections;
  readonly calls: CallTally;
}

/** Serves one request: finds its rule, tries pods until one answers or the tries are spent, and replies. */
export class Exchange {
  private readonly isTraced: boolean;
  private readonly ended = new AbortController();
  private rule: Rule | undefined;
  private filters: readonly RouteFilter[] = [];
  /** The key of the Service that the rule chose, and the address of the last pod that was tried. */
  private service = "";
  private podIp: string | undefined;

  constructor(
    private readonly frontend: Frontend,
    private readonly request: ClientRequest,
    private readonly response: ClientResponse,
    private readonly deps: ExchangeDeps,
  ) {
    this.isTraced = TRACE_HEADER in request.headers;
    if (!("stream" in response))
      response.once("close", () => response.writableFinished || this.ended.abort());
    else {
      const { stream } = response;
      stream
        .once("aborted", () => this.ended.abort())
        .once("close", () => stream.rstCode && this.ended.abort());
    }
  }

  /** Never rejects. */
  async run(): Promise<void> {
    try {
      await this.route();
    } catch (err) {
      if (this.ended.signal.aborted || this.request.errored) return;
      // A filter's header or path may be one that HTTP cannot carry.
      this.deps.log.warn({ err, rule: this.rule?.source.metadata.name }, "cannot forward a request");
      if (this.response.headersSent) this.cutShort();
      else this.refuse(500, "no-route");
    }
  }

  private async route(): Promise<void> {
    const { frontend, request, response, deps } = this;
    const { url = "/", method = "GET", headers } = request;
    const head = requestHeadOf(hostOf(request), url, method, headers);
    const rule = ruleFor(frontend, head);
    if (!rule) return this.refuse(404, "no-route");
    const { forwarding } = rule;
    const backend = pickBackend(rule.backends, deps.random.fraction());
    this.rule = rule;
    this.filters = [...rule.filters, ...(backend?.filters ?? [])];

    const redirect = redirectOf(frontend, rule, this.filters, head);
    if (redirect) {
      this.writeHead(redirect.status, { location: redirect.location, "content-length": "0" });
      response.end();
      return;
    }
    this.service = backend?.service ?? "";
    if (!backend?.port) return this.refuse(rule.brokenStatus, "no-route");
    const length = bodyLengthOf(request);
    if ((length ?? 0) > (forwarding.maxBodyBytes ?? Infinity)) return this.refuse(413);

    if (forwarding.totalTimeoutMs) {
      const timer = deps.clock.after(realMs(forwarding.totalTimeoutMs), () => this.ended.abort());
      response.once("close", () => timer.cancel());
    }
    const isKept = length !== undefined && length <= MAX_KEPT_BODY_BYTES;
    const result = await this.tryPods(backend.service, backend.port.name, {
      method,
      path: rewrittenTarget(rule, this.filters, head),
      headers: requestHeadersOf(request, frontend, this.filters),
      body: length === 0 ? NO_BODY : isKept ? await buffer(request) : request,
      forwarding: forwardingTo(rule, backend),
      signal: this.ended.signal,
    });
    if ("cause" in result) this.refuse(statusOfCause(result.cause), result.cause);
    else if (result.tunnel) this.openTunnel(result.response, result.tunnel);
    else this.relay(result.response);
  }

  private async tryPods(service: string, portName: string, request: PodRequest): Promise<TryResult> {
    const { endpoints, connections, clock, metrics } = this.deps;
    const { method, body, forwarding, signal } = request;
    const tried: Endpoint[] = [];
    let endpoint = endpoints.pick(service, portName, tried);
    while (endpoint) {
      if (signal.aborted) return { cause: "timeout" };
      this.podIp = endpoint.ip;
      this.trace(endpoint);
      const result = await connections.send(endpoint, request);
      const step = nextStep(
        "cause" in result ? result : { status: result.response.statusCode ?? 0 },
        { method, canResend: Buffer.isBuffer(body), tries: tried.length + 1 },
        forwarding,
      );
      if (step === "give-up" || signal.aborted) return result;
      if ("response" in result) result.response.on("error", () => {}).resume();
      if (step === "again") continue;
      counter(metrics, "kubedrill_ingress_retries_total", "Requests that were sent to another pod.").inc();
      tried.push(endpoint);
      if (forwarding.backoffMs) await clock.sleep(realMs(forwarding.backoffMs), signal).catch(() => {});
      endpoint = endpoints.pick(service, portName, tried);
    }
    return { cause: "no-endpoint" };
  }

  /** Tells the load generator the pod before the pod answers, so that it also knows where a request timed out. */
  private trace({ pod }: Endpoint): void {
    if (!this.isTraced) return;
    const { response } = this;
    const name = encodeURIComponent(pod);
    if (!("stream" in response))
      response.socket?.write(`HTTP/1.1 102 Processing\r\n${POD_HEADER}: ${name}\r\n\r\n`);
    else if (!response.stream.closed)
      response.stream.additionalHeaders({ ":status": 102, [POD_HEADER]: name });
  }

  private relay(answer: PodResponse): void {
    const { response } = this;
    answer.once("error", () => this.cutShort());
    this.writeHead(answer.statusCode ?? 502, endToEndHeaders(answer));
    // This comes before the listener with which `pipe` ends the response.
    answer.once("end", () => {
      if (answer.http2Trailers) response.addTrailers(endToEndHeaders({ headers: answer.http2Trailers }));
    });
    answer.pipe(response);
  }

  /** The client must not take a response that was cut short for a whole one. */
  private cutShort(): void {
    this.response.destroy("stream" in this.response ? new Error("the response was cut short") : undefined);
  }

  private openTunnel(answer: IncomingMessage, tunnel: Socket): void {
    const { socket } = this.request;
    if ("stream" in this.response) throw new Error("HTTP/2 cannot switch protocols");
    this.count(101);
    this.response.detachSocket(socket);
    socket.write(rawHeadOf("HTTP/1.1 101 Switching Protocols", answer));
    splice(socket, tunnel);
  }

  private refuse(status: number, cause?: IngressCause): void {
    const text = `${status} ${STATUS_CODES[status]}${cause ? ` (${cause})` : ""}\n`;
    this.count(status, cause);
    const traced = this.isTraced && cause ? { [CAUSE_HEADER]: cause } : {};
    (this.response as ServerResponse)
      .writeHead(status, { "content-type": "text/plain", "content-length": text.length, ...traced })
      .end(text);
  }

  private writeHead(status: number, headers: Record<string, string | string[] | undefined>): void {
    this.count(status);
    (this.response as ServerResponse).writeHead(status, responseHeadersOf(headers, this.filters));
  }

  private count(status: number, cause?: IngressCause): void {
    const { kind, metadata } = this.rule?.source ?? this.frontend.owner;
    const labels = { kind, namespace: metadata.namespace ?? "", name: metadata.name, status };
    const help = "Responses of the built-in Ingress controller.";
    counter(this.deps.metrics, "kubedrill_ingress_requests_total", help, Object.keys(labels)).inc(labels);
    const call = { from: `${kind}/${labels.namespace}/${labels.name}`, to: this.service, podIp: this.podIp };
    this.deps.calls.addCall(call);
    if (cause || status >= 500) this.deps.calls.addFailure(call, cause ?? "status");
  }
}

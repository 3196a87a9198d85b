// Serves `pods/proxy` and `services/proxy`, by forwarding one HTTP request to a pod's address.
import { once } from "node:events";
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import { connect as connectTls } from "node:tls";
import { messageOf } from "#base/errors";
import type { Random } from "#base/random";
import { ApiError } from "#kube/api-error";
import { endpointSlices, pods, services } from "#kube/resources";
import type { EndpointSlice, Pod, Service } from "#kube/types";
import { SERVICE_NAME_LABEL } from "#kube/well-known";
import { asBuffer } from "#transport/rpc";
import type { Core } from "../../core/core.ts";
import type { Target } from "../../core/request.ts";
import { badRequest, notImplemented } from "../../errors/api-errors.ts";
import type { HttpDeps } from "../http-deps.ts";
import type { RestCall } from "../rest-call.ts";
import { KubeletConnection, type KubeletStream } from "./kubelet-connection.ts";
import { portNumber } from "./port-forward.ts";

/** The headers that are not forwarded: the hop-by-hop ones, and the cluster's credential, which pods must not see. */
const NOT_FORWARDED = /^(authorization|connection|keep-alive|proxy-.*|te|trailer|upgrade|expect)$/;
/** Splits a URL into the part up to the subresource's name, and the rest. */
const PROXY_URL = /^((?:\/[^/?]*){7})(.*)$/s;

const unavailable = (message: string): ApiError => new ApiError(503, "ServiceUnavailable", message);

const forwardedHeaders = (headers: IncomingHttpHeaders): IncomingHttpHeaders =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !NOT_FORWARDED.test(name)));

/** Parses `NAME`, `NAME:PORT` or `SCHEME:NAME:PORT`. */
function parseName(text: string): { scheme: string; name: string; port: string } {
  const [, scheme = "http", name, port = ""] = /^(?:(https?):(?=.*:))?([^:]+)(?::([^:]*))?$/.exec(text) ?? [];
  if (name === undefined) throw badRequest(`invalid proxy request ${JSON.stringify(text)}`);
  return { scheme, name, port };
}

function backendOf(
  { metadata, spec }: Service,
  asked: string,
  { cache }: Core,
  random: Random,
): { pod: string; port: number } {
  const { namespace, name } = metadata;
  const isNumber = /^\d+$/.test(asked);
  const portName = isNumber ? spec.ports?.find(({ port }) => port === Number(asked)) : { name: asked };
  if (!portName) throw unavailable(`no service port ${asked} found for service "${name}"`);
  const slices = cache.collection(endpointSlices.id).objectsIn({ namespace }) as EndpointSlice[];
  const backends = slices
    .filter((slice) => slice.metadata.labels?.[SERVICE_NAME_LABEL] === name)
    .flatMap(({ ports, endpoints }) => {
      const port = ports?.find((each) => (each.name ?? "") === (portName.name ?? ""))?.port;
      return (endpoints ?? []).flatMap(({ targetRef, conditions }) =>
        port && targetRef?.kind === "Pod" && targetRef.name && conditions?.ready !== false
          ? [{ pod: targetRef.name, port }]
          : [],
      );
    });
  const backend = backends[random.below(backends.length)];
  if (!backend) throw unavailable(`no endpoints available for service "${name}${asked && `:${asked}`}"`);
  return backend;
}

async function destination(
  target: Target,
  name: string,
  port: string,
  core: Core,
  random: Random,
): Promise<[Pod, number]> {
  const get = async (resource: Target["resource"], called: string): Promise<unknown> =>
    (await core.reads.get({ resource, namespace: target.namespace, name: called, subresource: "" })).object;
  if (target.resource.id === services.id) {
    const backend = backendOf((await get(target.resource, name)) as Service, port, core, random);
    return [(await get(core.registry.require(pods), backend.pod)) as Pod, backend.port];
  }
  if (target.resource.id !== pods.id) throw notImplemented(`${target.resource.plural}/proxy`);
  const pod = (await get(target.resource, name)) as Pod;
  const first = pod.spec.containers.flatMap(({ ports = [] }) => ports)[0]?.containerPort;
  return [pod, port ? portNumber(port) : (first ?? 80)];
}

function socketOver({ outputs, write }: KubeletStream): Duplex {
  const received = outputs[Symbol.asyncIterator]();
  return new Duplex({
    read(): void {
      received.next().then(
        (next) => this.push(next.done ? null : asBuffer(next.value.data)),
        (error: Error) => this.destroy(error),
      );
    },
    write: (data: Buffer, _encoding, done) => void write({ data }).then(() => done()),
  });
}

export async function proxyRequest(
  call: RestCall,
  target: Target,
  core: Core,
  deps: HttpDeps,
): Promise<void> {
  const { request, response } = call;
  if (call.upgradable) throw notImplemented("upgrading a connection through a proxy subresource");
  const { scheme, name, port: asked } = parseName(target.name);
  const [pod, port] = await destination(target, name, asked, core, deps.random);
  const [, prefix = "", rest = ""] = PROXY_URL.exec(request.url ?? "") ?? [];
  const kubelet = new KubeletConnection(pod, core, deps);
  const signal = call.closeSignal();
  try {
    const plain = socketOver(await kubelet.open({ dial: { port, atPodIp: true } }, signal));
    // As in Kubernetes, a pod's certificate is not checked: nothing says who should have signed it.
    const socket = scheme === "https" ? connectTls({ socket: plain, rejectUnauthorized: false }) : plain;
    // Either may fail after the request has stopped listening to it.
    for (const stream of [plain, socket]) stream.on("error", () => {});
    const outgoing = httpRequest({
      createConnection: () => socket,
      method: request.method,
      path: rest.replace(/^\/?/, "/"),
      headers: forwardedHeaders(request.headers),
    });
    // A failure after the response has begun shows in the response.
    request.pipe(outgoing.on("error", () => {}));
    const [incoming] = (await once(outgoing, "response", { signal })) as [IncomingMessage];
    const headers = forwardedHeaders(incoming.headers);
    if (/^\/(?!\/)/.test(headers.location ?? "")) headers.location = `${prefix}${headers.location}`;
    response.writeHead(incoming.statusCode ?? 502, headers).flushHeaders();
    await pipeline(incoming, response);
  } catch (error) {
    throw unavailable(`error trying to reach service: ${messageOf(error)}`);
  } finally {
    kubelet.close();
  }
}

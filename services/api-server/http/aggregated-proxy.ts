// Forwards a request to the server of an aggregated API.
// Upstream: staging/src/k8s.io/kube-aggregator/pkg/apiserver/handler_proxy.go.
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import { unreachable, type RemoteApi } from "../aggregation/remote-api.ts";
import type { UserInfo } from "../auth/user.ts";
import { connectionErrorText } from "../backends/go-errors.ts";
import { badRequest } from "../errors/api-errors.ts";
import type { RestCall } from "./rest-call.ts";

/** The hop-by-hop headers, the caller's credential, and any identity that the caller claims. */
const NOT_FORWARDED =
  /^(authorization|connection|keep-alive|proxy-.*|te|trailer|upgrade|expect|x-remote-.*)$/;
/** The request was authorized for its path as written, and the other server might resolve these. */
const AMBIGUOUS_PATH = /\/(\.|%2e){1,2}(\/|$)|%2f/i;

const forwardedHeaders = (headers: IncomingHttpHeaders): IncomingHttpHeaders =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !NOT_FORWARDED.test(name)));

async function joinUpgraded(call: RestCall, { rawHeaders }: IncomingMessage, backend: Duplex): Promise<void> {
  const { socket } = call.request;
  call.switchProtocols();
  const lines = rawHeaders.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`));
  socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`, "latin1");
  await Promise.all([pipeline(socket, backend), pipeline(backend, socket)]);
}

export async function proxyToRemote(call: RestCall, remote: RemoteApi, user: UserInfo): Promise<void> {
  const { request, response } = call;
  if (AMBIGUOUS_PATH.test(call.path)) throw badRequest("the path has a dot segment or an encoded slash");
  if (!remote.isAvailable) return call.send(503, "service unavailable\n", "text/plain; charset=utf-8");
  const headers = {
    ...forwardedHeaders(request.headers),
    ...(call.upgradable && { connection: "Upgrade", upgrade: request.headers.upgrade }),
  };
  try {
    const signal = call.closeSignal();
    const outgoing = remote.open(user, { method: request.method, path: request.url ?? "", headers, signal });
    const [incoming, upgraded] = await new Promise<[IncomingMessage, Duplex?]>((resolve, reject) => {
      outgoing.on("error", reject).once("response", (answer) => resolve([answer]));
      outgoing.once("upgrade", (answer, socket, head) => {
        socket.on("error", () => socket.destroy()).unshift(head);
        resolve([answer, socket]);
      });
      request.pipe(outgoing);
    });
    if (upgraded) return await joinUpgraded(call, incoming, upgraded);
    response.writeHead(incoming.statusCode ?? 502, forwardedHeaders(incoming.headers)).flushHeaders();
    await pipeline(incoming, response);
  } catch (error) {
    throw unreachable(connectionErrorText(error));
  }
}

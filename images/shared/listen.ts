import type { RemoteInfo, Socket as UdpSocket } from "node:dgram";
import { once } from "node:events";
import type { RequestListener, Server as HttpServer, ServerResponse } from "node:http";
import type { Server } from "node:net";
import { network } from "./network.ts";

export const BACKLOG = 4096;

export async function listen(server: Server, containerPort: number): Promise<void> {
  await once(server.listen({ ...network.listenAddress(containerPort), backlog: BACKLOG }), "listening");
}

/** Turns off Node's time-outs, which would close a client's idle connections and wake an idle process. */
const HTTP_OPTIONS = {
  keepAliveTimeout: 0,
  requestTimeout: 0,
  headersTimeout: 0,
  connectionsCheckingInterval: 2 ** 31 - 1,
  requireHostHeader: false,
};

export const httpServer = (handle: RequestListener): HttpServer =>
  process.getBuiltinModule("node:http").createServer(HTTP_OPTIONS, handle);

export const serveHttp = (port: number, handle: RequestListener): Promise<void> =>
  listen(httpServer(handle), port);

export function reply(response: ServerResponse, status: number, body: string, type = "text/plain"): void {
  const headers = { "content-type": `${type}; charset=utf-8`, "content-length": Buffer.byteLength(body) };
  response.writeHead(status, headers).end(body);
}

export function pathOf(url = "/"): string {
  const query = url.indexOf("?");
  return query < 0 ? url : url.slice(0, query);
}

export async function serveUdp(
  containerPort: number,
  answer: (message: Buffer, sender: RemoteInfo) => Buffer | string | undefined,
): Promise<UdpSocket> {
  const { host, port } = network.listenAddress(containerPort);
  const socket = process.getBuiltinModule("node:dgram").createSocket("udp4", (message, sender) => {
    const answered = answer(message, sender);
    // A datagram that cannot be sent is lost, as any may be.
    if (answered !== undefined) socket.send(answered, sender.port, sender.address, () => undefined);
  });
  await once(socket.bind(port, host), "listening");
  return socket;
}

export const queryOf = (url = "/"): URLSearchParams => new URLSearchParams(url.slice(pathOf(url).length));

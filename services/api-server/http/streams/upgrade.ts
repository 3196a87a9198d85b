// Turns a request into a connection with substreams: a WebSocket's channels, or SPDY, bare or inside a WebSocket.
import type { Duplex } from "node:stream";
import { createWebSocketStream, WebSocketServer, type WebSocket } from "ws";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { writeTo } from "#base/streams";
import { realSeconds } from "#base/time";
import { badRequest } from "../../errors/api-errors.ts";
import type { RestCall } from "../rest-call.ts";
import type { Headers } from "./spdy/headers.ts";
import { SpdySession } from "./spdy/session.ts";
import { Substream } from "./substream.ts";

const MAX_MESSAGE_BYTES = 4 * 2 ** 20;
/**
 * How often the server writes to a connection. Once it has stopped reading, only a write shows that the client is
 * gone.
 */
const KEEPALIVE_PERIOD = realSeconds(5);
/** How long a client has to read the last of its output, and leave. */
const CLOSE_TIMEOUT = realSeconds(30);
const TUNNEL_PREFIX = "SPDY/3.1+";
/** The v5 channel whose messages each name another channel whose input has ended. */
const CLOSE_CHANNEL = 255;

export interface NegotiatedProtocol {
  readonly transport: "channels" | "spdy" | "tunnel";
  readonly protocol: string;
}

export interface Connection {
  /** A signal that aborts when the connection is gone. */
  readonly closed: AbortSignal;
  /** Ends the connection after the data that has been written. */
  readonly end: () => void;
}

/** Picks the first of our protocols that the client offers. */
export function negotiateProtocol(
  { request: { headers }, upgradable }: RestCall,
  ours: { readonly webSocket: readonly string[]; readonly spdy: string },
): NegotiatedProtocol {
  const upgrade = upgradable ? headers.upgrade?.toLowerCase() : undefined;
  if (upgrade !== "websocket" && upgrade !== "spdy/3.1") throw badRequest("Upgrade request required");
  const isSpdy = upgrade === "spdy/3.1";
  const header = headers[isSpdy ? "x-stream-protocol-version" : "sec-websocket-protocol"] ?? "";
  const offered = String(header).split(/\s*,\s*/);
  const served = isSpdy ? [ours.spdy] : ours.webSocket;
  const protocol = served.find((name) => offered.includes(name));
  if (!protocol) {
    throw badRequest(
      `unable to negotiate protocol: client supports [${offered.join(" ")}], server accepts [${served.join(" ")}]`,
    );
  }
  if (isSpdy) return { protocol, transport: "spdy" };
  return { protocol, transport: protocol.startsWith(TUNNEL_PREFIX) ? "tunnel" : "channels" };
}

function acceptWebSocket(call: RestCall, protocol: string): Promise<WebSocket> {
  const { request } = call;
  return new Promise((resolve, reject) => {
    const server = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      maxPayload: MAX_MESSAGE_BYTES,
    });
    // The library refuses the tunnel's name for its slash, so it is kept out of the choice.
    delete request.headers["sec-websocket-protocol"];
    server.on("headers", (lines) => {
      call.switchProtocols();
      lines.push(`Sec-WebSocket-Protocol: ${protocol}`);
    });
    server.on("wsClientError", (error) => reject(badRequest(`bad WebSocket handshake: ${error.message}`)));
    server.handleUpgrade(request, request.socket, Buffer.alloc(0), resolve);
    reject(badRequest("the client has left"));
  });
}

function acceptSpdy(call: RestCall, protocol: string): Duplex {
  const { socket } = call.request;
  call.switchProtocols();
  const lines = ["HTTP/1.1 101 Switching Protocols", "Connection: Upgrade", "Upgrade: SPDY/3.1"];
  socket.write(`${[...lines, `X-Stream-Protocol-Version: ${protocol}`].join("\r\n")}\r\n\r\n`);
  return socket;
}

/** Sends keepalives on a connection, and closes it when `reading` settles. */
function manageConnection(
  { request: { socket } }: RestCall,
  duplex: Duplex,
  { reading, sendKeepalive }: { readonly reading: Promise<void>; readonly sendKeepalive: () => void },
  { clock, log }: ComponentDeps,
): Connection {
  const closing = new AbortController();
  let timer = clock.every(KEEPALIVE_PERIOD, sendKeepalive);
  const close = (): void => {
    timer.cancel();
    closing.abort();
    duplex.destroy();
    socket.destroy();
  };
  if (socket.destroyed) close();
  socket.once("close", close);
  duplex.on("error", close);
  void reading
    .catch((error: unknown) => log.debug({ reason: messageOf(error) }, "a stream broke"))
    .then(close);
  return {
    closed: closing.signal,
    end(): void {
      if (closing.signal.aborted) return;
      timer.cancel();
      timer = clock.after(CLOSE_TIMEOUT, close);
      duplex.end();
    },
  };
}

export async function openSpdy(
  call: RestCall,
  { transport, protocol }: NegotiatedProtocol,
  deps: ComponentDeps,
  onStream: (substream: Substream, headers: Headers) => void,
): Promise<Connection> {
  const duplex =
    transport === "spdy"
      ? acceptSpdy(call, protocol)
      : createWebSocketStream(await acceptWebSocket(call, protocol));
  const session = new SpdySession(duplex, onStream);
  return manageConnection(
    call,
    duplex,
    { reading: session.run(), sendKeepalive: () => session.ping() },
    deps,
  );
}

/**
 * Accepts a WebSocket in which each message starts with the number of its channel. Messages for a channel that is not
 * `wanted` are dropped.
 */
export async function openChannels(
  call: RestCall,
  { protocol }: NegotiatedProtocol,
  deps: ComponentDeps,
  wanted: readonly number[],
): Promise<Connection & { readonly substreams: ReadonlyMap<number, Substream> }> {
  const webSocket = await acceptWebSocket(call, protocol);
  const duplex = createWebSocketStream(webSocket, { readableObjectMode: true, readableHighWaterMark: 1 });
  const substreamFor = (channel: number): Substream =>
    new Substream({ send: (data) => writeTo(duplex, Buffer.concat([Buffer.of(channel), data])) });
  const substreams = new Map(wanted.map((channel) => [channel, substreamFor(channel)]));
  const read = async (): Promise<void> => {
    for await (const message of duplex as AsyncIterable<Buffer | string>) {
      const bytes = typeof message === "string" ? Buffer.from(message) : message;
      if (bytes[0] === CLOSE_CHANNEL) substreams.get(bytes[1] ?? -1)?.endInput();
      else await substreams.get(bytes[0] ?? -1)?.deliver(bytes.subarray(1));
    }
  };
  // kubectl gives up after a minute without a pong, and its pings may be queued behind its input.
  const sendKeepalive = (): void => {
    if (webSocket.bufferedAmount === 0) webSocket.pong();
  };
  const connection = manageConnection(call, duplex, { reading: read(), sendKeepalive }, deps);
  const closeSubstreams = (): void => substreams.forEach((substream) => substream.close());
  connection.closed.addEventListener("abort", closeSubstreams);
  const end = (): void => {
    closeSubstreams();
    // kubectl takes any other status for a failure.
    webSocket.close(1000);
    connection.end();
  };
  return { closed: connection.closed, end, substreams };
}

// Turns a request into a connection with lanes: a WebSocket's channels, or SPDY, bare or inside a WebSocket.
import type { Duplex } from "node:stream";
import { createWebSocketStream, WebSocketServer, type WebSocket } from "ws";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { writeTo } from "#base/streams";
import { realSeconds } from "#base/time";
import { badRequest } from "../../errors/api-errors.ts";
import type { Exchange } from "../http-call.ts";
import type { Headers } from "./spdy/headers.ts";
import { SpdySession } from "./spdy/session.ts";
import { Lane } from "./substream.ts";

const MAX_MESSAGE_BYTES = 4 * 2 ** 20;
/** A connection that we have stopped reading shows that its client is gone only when written to. */
const HEARTBEAT = realSeconds(5);
/** How long a client has to read the last of its output, and leave. */
const LINGER = realSeconds(30);
const TUNNEL_PREFIX = "SPDY/3.1+";
/** In v5, a message on this channel names one whose input has ended. */
const CLOSE_CHANNEL = 255;

export interface Agreement {
  readonly transport: "channels" | "spdy" | "tunnel";
  readonly protocol: string;
}

export interface Connection {
  /** Aborts when it is gone. */
  readonly closed: AbortSignal;
  /** Ends it after what has been written. */
  readonly end: () => void;
}

/** Picks the first of our protocols that the client offers. */
export function agree(
  { request: { headers }, upgradable }: Exchange,
  ours: { readonly webSocket: readonly string[]; readonly spdy: string },
): Agreement {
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
  return {
    protocol,
    transport: isSpdy ? "spdy" : protocol.startsWith(TUNNEL_PREFIX) ? "tunnel" : "channels",
  };
}

function acceptWebSocket(exchange: Exchange, protocol: string): Promise<WebSocket> {
  const { request } = exchange;
  return new Promise((resolve, reject) => {
    const server = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      maxPayload: MAX_MESSAGE_BYTES,
    });
    // The library refuses the tunnel's name for its slash, so it is kept out of the choice.
    delete request.headers["sec-websocket-protocol"];
    server.on("headers", (lines) => {
      exchange.switchProtocols();
      lines.push(`Sec-WebSocket-Protocol: ${protocol}`);
    });
    server.on("wsClientError", (error) => reject(badRequest(`bad WebSocket handshake: ${error.message}`)));
    server.handleUpgrade(request, request.socket, Buffer.alloc(0), resolve);
    reject(badRequest("the client has left"));
  });
}

function acceptSpdy(exchange: Exchange, protocol: string): Duplex {
  const { socket } = exchange.request;
  exchange.switchProtocols();
  const lines = ["HTTP/1.1 101 Switching Protocols", "Connection: Upgrade", "Upgrade: SPDY/3.1"];
  socket.write(`${[...lines, `X-Stream-Protocol-Version: ${protocol}`].join("\r\n")}\r\n\r\n`);
  return socket;
}

/** The connection lasts as long as `reading`. */
function supervise(
  { request: { socket } }: Exchange,
  wire: Duplex,
  { reading, beat }: { readonly reading: Promise<void>; readonly beat: () => void },
  { clock, log }: ComponentDeps,
): Connection {
  const closing = new AbortController();
  let timer = clock.every(HEARTBEAT, beat);
  const close = (): void => {
    timer.cancel();
    closing.abort();
    wire.destroy();
    socket.destroy();
  };
  if (socket.destroyed) close();
  socket.once("close", close);
  wire.on("error", close);
  void reading
    .catch((error: unknown) => log.debug({ reason: messageOf(error) }, "a stream broke"))
    .then(close);
  return {
    closed: closing.signal,
    end(): void {
      if (closing.signal.aborted) return;
      timer.cancel();
      timer = clock.after(LINGER, close);
      wire.end();
    },
  };
}

export async function openSpdy(
  exchange: Exchange,
  { transport, protocol }: Agreement,
  deps: ComponentDeps,
  onStream: (lane: Lane, headers: Headers) => void,
): Promise<Connection> {
  const wire =
    transport === "spdy"
      ? acceptSpdy(exchange, protocol)
      : createWebSocketStream(await acceptWebSocket(exchange, protocol));
  const session = new SpdySession(wire, onStream);
  return supervise(exchange, wire, { reading: session.run(), beat: () => session.ping() }, deps);
}

/** Each message starts with the number of its channel. What comes for one that is not `wanted` is dropped. */
export async function openChannels(
  exchange: Exchange,
  { protocol }: Agreement,
  deps: ComponentDeps,
  wanted: readonly number[],
): Promise<Connection & { readonly lanes: ReadonlyMap<number, Lane> }> {
  const webSocket = await acceptWebSocket(exchange, protocol);
  const wire = createWebSocketStream(webSocket, { readableObjectMode: true, readableHighWaterMark: 1 });
  const laneFor = (channel: number): Lane =>
    new Lane({ send: (data) => writeTo(wire, Buffer.concat([Buffer.of(channel), data])) });
  const lanes = new Map(wanted.map((channel) => [channel, laneFor(channel)]));
  const read = async (): Promise<void> => {
    for await (const message of wire as AsyncIterable<Buffer | string>) {
      const bytes = typeof message === "string" ? Buffer.from(message) : message;
      if (bytes[0] === CLOSE_CHANNEL) lanes.get(bytes[1] ?? -1)?.endInput();
      else await lanes.get(bytes[0] ?? -1)?.deliver(bytes.subarray(1));
    }
  };
  // kubectl gives up after a minute without a pong, and its pings may be queued behind its input.
  const beat = (): void => void (webSocket.bufferedAmount === 0 && webSocket.pong());
  const connection = supervise(exchange, wire, { reading: read(), beat }, deps);
  const closeLanes = (): void => lanes.forEach((lane) => lane.close());
  connection.closed.addEventListener("abort", closeLanes);
  const end = (): void => {
    closeLanes();
    // kubectl takes any other status for a failure.
    webSocket.close(1000);
    connection.end();
  };
  return { closed: connection.closed, end, lanes };
}

import type { RemoteInfo } from "node:dgram";
import type { IncomingMessage } from "node:http";
import { parseGoDuration } from "#kube/go-duration";
import { Flags } from "../shared/flags.ts";
import { pathOf, queryOf, reply, serveHttp, serveUdp } from "../shared/listen.ts";
import { after, log, onStopSignal } from "../shared/process.ts";
import { hostname } from "./serve-hostname.ts";

type Answer = readonly [status: number, body: string];

/** Paths on which the real netexec runs commands, writes files or connects elsewhere for any client. */
const UNIMPLEMENTED_PATHS = new Set(["/dial", "/redirect", "/shell", "/shutdown", "/upload"]);

function echo(query: URLSearchParams): Answer {
  const code = query.get("code") ?? "200";
  return /^[2-5]\d\d$/.test(code) ? [Number(code), query.get("msg") ?? ""] : [400, "code must be 200 to 599"];
}

function exit(query: URLSearchParams): Answer {
  const code = query.get("code") ?? "0";
  const waitMs = parseGoDuration(query.get("wait") ?? "0");
  if (!/^\d+$/.test(code) || Number(code) > 127) return [400, "code must be 0 to 127"];
  if (waitMs === undefined) return [400, "wait must be a duration such as 5s"];
  after(waitMs, () => process.exit(Number(code)));
  return [200, ""];
}

function answerHttp({ url, socket, headers }: IncomingMessage, stopping: boolean): Answer {
  const path = pathOf(url);
  const query = queryOf(url);
  switch (path) {
    case "/hostname":
      return [200, hostname];
    case "/echo":
      return echo(query);
    case "/clientip":
      return [200, `${socket.remoteAddress?.replace(/^::ffff:/, "")}:${socket.remotePort}`];
    case "/serverport":
      return [200, String(socket.localPort)];
    case "/header": {
      const key = query.get("key")?.toLowerCase();
      if (key === undefined) return [200, JSON.stringify(headers)];
      return [200, Object.hasOwn(headers, key) ? String(headers[key]) : ""];
    }
    case "/healthz":
      return [200, ""];
    case "/readyz":
      return stopping ? [503, "shutting down"] : [200, ""];
    case "/exit":
      return exit(query);
    default:
      if (UNIMPLEMENTED_PATHS.has(path))
        return [501, `kubedrill's built-in agnhost does not implement ${path}\n`];
      return [200, `NOW: ${new Date().toISOString()}`];
  }
}

function answerUdp(message: Buffer, { address, port }: RemoteInfo): string | undefined {
  const command = message.toString().trim();
  if (command === "hostname") return hostname;
  if (command === "clientip") return `${address}:${port}`;
  return command.startsWith("echo ") ? command.slice("echo ".length) : undefined;
}

/** `agnhost netexec`: the harmless endpoints of test/images/agnhost/netexec/netexec.go. */
export async function netexec(args: readonly string[]): Promise<void> {
  const flags = new Flags(args, { "http-port": "8080", "udp-port": "8081", "delay-shutdown": "0" });
  const delaySeconds = flags.integer("delay-shutdown", 0, 86_400);
  let stopping = false;
  onStopSignal(() => {
    stopping = true;
    after(delaySeconds * 1000, () => process.exit(0));
  });

  if (flags.text("udp-port") !== "-1") await serveUdp(flags.port("udp-port"), answerUdp);
  await serveHttp(flags.port("http-port"), (request, response) => {
    log(`${request.method} ${request.url}`);
    reply(response, ...answerHttp(request, stopping));
  });
  log(`kubedrill's agnhost is listening on ${flags.port("http-port")}`);
}

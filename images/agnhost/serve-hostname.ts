import { createServer } from "node:net";
import { hostname as machineName } from "node:os";
import { UserError } from "#base/errors";
import { Flags } from "../shared/flags.ts";
import { listen, reply, serveHttp, serveUdp } from "../shared/listen.ts";
import { after, log, onStopSignal } from "../shared/process.ts";

/** The pod's name. The variable comes first, because a container with no UTS namespace sees the host's name. */
export const hostname = process.env.HOSTNAME ?? machineName();

/** How long the real program keeps serving after SIGTERM, which is longer than the default grace period. */
const LINGER_MS = 60_000;

/** `agnhost serve-hostname`: answers with the pod's name over HTTP, TCP or UDP. */
export async function serveHostname(args: readonly string[]): Promise<void> {
  const flags = new Flags(args, { http: true, tcp: false, udp: false, close: false, port: "9376" });
  const port = flags.port("port");
  if (flags.isOn("http") && (flags.isOn("tcp") || flags.isOn("udp"))) {
    throw new UserError("--tcp and --udp need --http=false");
  }
  onStopSignal(() => {
    log("SIGTERM: serving on until the pod is deleted");
    after(LINGER_MS, () => process.exit(0));
  });

  if (flags.isOn("udp")) await serveUdp(port, () => hostname);
  if (flags.isOn("tcp")) {
    const server = createServer((socket) =>
      socket
        .on("error", () => undefined)
        .resume()
        .end(hostname),
    );
    await listen(server, port);
  }
  if (flags.isOn("http")) {
    const closes = flags.isOn("close");
    await serveHttp(port, (_request, response) => {
      if (closes) response.setHeader("connection", "close");
      reply(response, 200, hostname);
    });
  }
  log(`kubedrill's agnhost is listening on ${port}`);
}

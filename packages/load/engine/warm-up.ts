// Runs the code that sends HTTP/1.1 until V8 has compiled it. Cold, it is several times slower, and a high rate would
// start behind its schedule.
import { once } from "node:events";
import { createServer, type AddressInfo } from "node:net";
import type { Clock } from "#base/clock";
import { LoadPlan } from "#proto/load";
import { LOOPBACK_IP } from "#protocol/names/network";
import { plateau } from "../shape.ts";
import { checkPlan } from "./check-plan.ts";
import { addressDialer } from "./dialer.ts";
import { startLoad } from "./start-load.ts";

const RESPONSE = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\nok";
const WARM_UP_MS = 300;
const KEPT_RATE = 10_000;
const NEW_CONNECTION_RATE = 2000;

/** Sends requests to a server in this process, so the user's app gets none. */
export async function warmUp(keepAlive: boolean, clock: Clock): Promise<void> {
  const server = createServer({ noDelay: true }, (socket) =>
    socket.on("data", () => socket.write(RESPONSE)).on("error", () => {}),
  );
  await once(server.listen(0, LOOPBACK_IP), "listening");
  const dialer = addressDialer(LOOPBACK_IP, (server.address() as AddressInfo).port);
  const rates = plateau(0, WARM_UP_MS, keepAlive ? KEPT_RATE : NEW_CONNECTION_RATE);
  const plan = checkPlan(new LoadPlan({ service: "warm-up", rates, keepAlive, timeoutMs: WARM_UP_MS }));
  const options = { onProgress() {}, signal: new AbortController().signal };
  const load = await startLoad(plan, { dialer, authority: "warm-up" }, options, clock);
  await load.finished;
  server.close();
}

import { Agent, request } from "node:https";
import type { SendHttps } from "./backends.ts";

/** As long as Go keeps an idle connection. */
const IDLE_TIMEOUT_MS = 90_000;

/** Returns a sender that keeps connections open between requests, as the real API server does. */
export function httpsSender(): SendHttps {
  // A resumed TLS session would skip the check of a certificate that has been replaced since.
  const agent = new Agent({ keepAlive: true, timeout: IDLE_TIMEOUT_MS, maxCachedSessions: 0 });
  return (options) => request({ ...options, agent });
}

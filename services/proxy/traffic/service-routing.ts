import type { Socket } from "node:net";
import type { Backend } from "../routing/routes.ts";
import type { ConnectionRouter } from "./connection-router.ts";

/** What carries Services' traffic: rules in the kernel, or the proxy's own sockets. */
export interface ServiceRouting {
  /** Starts a connection to one backend, or says how it would end if it cannot be started. */
  dialBackend(backend: Backend): Socket | "timeout" | "refused";
  /** Present if traffic follows the routing table only after a while. Resolves once it does. */
  readonly whenApplied?: () => Promise<void>;
  /** Present if the proxy carries connections itself, and so those of the load generator too. */
  readonly router?: ConnectionRouter;
}

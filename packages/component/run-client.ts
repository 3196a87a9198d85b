import type { ClientLaunch } from "#protocol/messages/launch";
import { NatsBus } from "#transport/nats-bus";
import { runComponent } from "./run-component.ts";
import type { ClientDeps } from "./service-deps.ts";

/**
 * The `main` of a service that also needs NATS. It is apart from `runComponent`, so that the others do not load
 * that client.
 */
export function runClient<L extends ClientLaunch>(start: (deps: ClientDeps<L>) => Promise<void>): void {
  runComponent<L>((deps) => start({ ...deps, bus: new NatsBus(deps.launch.bus, deps) }));
}

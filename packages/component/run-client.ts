import type { ClientLaunch } from "#protocol/messages/launch";
import { nodeOf } from "#protocol/names/component-names";
import { isExternal } from "#protocol/settings/servers";
import { NatsBus } from "#transport/nats-bus";
import { runComponent } from "./run-component.ts";
import type { ClientDeps } from "./service-deps.ts";

/**
 * The `main` of a service that also needs NATS. It is apart from `runComponent`, so that the others do not load
 * that client.
 */
export function runClient<L extends ClientLaunch>(start: (deps: ClientDeps<L>) => Promise<void>): void {
  runComponent<L>((deps) => {
    const { name, bus } = deps.launch;
    const isRemote = isExternal(bus) || nodeOf(name) !== undefined;
    return start({ ...deps, bus: new NatsBus(bus, deps, isRemote) });
  });
}

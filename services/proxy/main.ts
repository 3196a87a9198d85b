import { runClient } from "#component/run-client";
import type { ProxyLaunch } from "#protocol/messages/launch";
import { hostSockets } from "./host-sockets.ts";
import { start } from "./start.ts";

runClient<ProxyLaunch>((deps) => start({ ...deps, sockets: hostSockets(deps) }));

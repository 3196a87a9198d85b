import type { ServiceDeps } from "#component/service-deps";
import { LoadService } from "#proto/load";
import type { LoadLaunch } from "#protocol/messages/launch";
import { LOAD_IP } from "#protocol/names/network";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { openDirectDialer } from "./direct-dialer.ts";
import { openProxyDialer } from "./gateway-client.ts";
import { loadHandlers, type OpenDialer } from "./load-service.ts";

export async function start(deps: ServiceDeps<LoadLaunch>): Promise<void> {
  const { launch, clock } = deps;
  const { gateway, routesFile } = launch;
  const openDialer: OpenDialer = capabilitiesOf(launch.cluster).hasKernelRules
    ? (service, port) => openDirectDialer({ gateway, routesFile, service, sourceIp: LOAD_IP }, port, deps)
    : (service, port) => openProxyDialer(gateway, service, port, clock);
  await deps.rpc.serve(launch.load).add(LoadService, loadHandlers(openDialer, clock)).listen();
}

import type { ServiceDeps } from "#component/service-deps";
import { LoadService } from "#proto/load";
import type { LoadLaunch } from "#protocol/messages/launch";
import { loadHandlers } from "./load-service.ts";

export async function start(deps: ServiceDeps<LoadLaunch>): Promise<void> {
  const { launch, clock } = deps;
  await deps.rpc.serve(launch.load).add(LoadService, loadHandlers(launch.gateway, clock)).listen();
}

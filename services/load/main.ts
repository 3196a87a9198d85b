import type { LoadLaunch } from "#cluster/launch";
import { runComponent } from "#kit/component";
import { RpcServer } from "#kit/rpc-server";
import { LoadService } from "#proto/load";
import { loadHandlers } from "./load-service.ts";

runComponent<LoadLaunch>(async ({ launch, clock, log }) => {
  await new RpcServer(launch.load, log).add(LoadService, loadHandlers(launch.gateway, clock)).listen();
});

import { whileLeading } from "#component/leader-election";
import type { ClientDeps } from "#component/service-deps";
import type { ElectedLaunch } from "#protocol/messages/launch";
import { LEASE_OF_GROUP } from "#protocol/names/component-names";
import { startControllers } from "./all.ts";
import type { ControllerContext } from "./shared/context.ts";

export type ControllersDeps = ClientDeps<ElectedLaunch> & Pick<ControllerContext, "removeVolume">;

export const start = (deps: ControllersDeps): Promise<void> =>
  whileLeading(deps, LEASE_OF_GROUP.controllers, ({ api, informers }) =>
    startControllers({ ...deps, api, informers }),
  );

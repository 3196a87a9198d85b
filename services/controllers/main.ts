import { runClient } from "#component/run-client";
import { volumeRemoverIn } from "#host/remove-volume";
import type { ElectedLaunch } from "#protocol/messages/launch";
import { start } from "./start.ts";

runClient<ElectedLaunch>((deps) =>
  start({ ...deps, removeVolume: volumeRemoverIn(deps.launch.volumesDirectory) }),
);

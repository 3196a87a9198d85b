import { runClient } from "#component/run-client";
import { volumeRemoverIn } from "#host/remove-volume";
import type { ApiServerLaunch } from "#protocol/messages/launch";
import { listenHttps } from "./http/listen-https.ts";
import { start } from "./start.ts";

runClient<ApiServerLaunch>((deps) =>
  start({
    ...deps,
    removeVolume: volumeRemoverIn(deps.launch.volumesDirectory),
    serveHttp: (handlers) => listenHttps(deps.launch, handlers),
  }),
);

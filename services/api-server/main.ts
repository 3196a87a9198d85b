import { runClient } from "#component/run-client";
import type { ApiServerLaunch } from "#protocol/messages/launch";
import { listenHttps } from "./http/listen-https.ts";
import { start } from "./start.ts";

runClient<ApiServerLaunch>((deps) =>
  start({ ...deps, serveHttp: (handlers) => listenHttps(deps.launch, handlers) }),
);

import { createRequire } from "node:module";
import { runClient } from "#component/run-client";
import { volumeRemoverIn } from "#host/remove-volume";
import type { ApiServerLaunch } from "#protocol/messages/launch";
import { httpsSender } from "./backends/send-https.ts";
import type { CelEngine } from "./cel-engine.ts";
import type * as celBundle from "./cel/engine.ts";
import { listenHttps } from "./http/listen-https.ts";
import { start } from "./start.ts";

let celEngine: CelEngine | undefined;
const loadCel = (): CelEngine =>
  (celEngine ??= (createRequire(__filename)("./api-server-cel.cjs") as typeof celBundle).celEngine);

runClient<ApiServerLaunch>((deps) =>
  start({
    ...deps,
    removeVolume: volumeRemoverIn(deps.launch.volumesDirectory),
    loadCel,
    sendHttps: httpsSender(),
    serveHttp: (handlers) => listenHttps(deps.launch, handlers),
  }),
);

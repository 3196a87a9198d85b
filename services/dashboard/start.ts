import type { Server } from "node:http";
import type { Logger } from "pino";
import { realSeconds } from "#base/time";
import type { ClusterAccess } from "#driver/cluster-driver";
import type { DashboardLaunch } from "#protocol/messages/launch";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { Recorder } from "#record/recorder/recorder";
import { Actions } from "./actions.ts";
import { createPageServer } from "./http/server.ts";
import { servePage } from "./http/page-socket.ts";
import { UpdateStream } from "./http/update-stream.ts";
import { PageModel } from "./model/page-model.ts";
import { TrafficModel } from "./model/traffic-model.ts";
import { Subscriptions } from "./subscriptions.ts";
import { viewsOf } from "./views.ts";

const IDLE_TIMEOUT = realSeconds(300);
const IDLE_CHECK_PERIOD = realSeconds(5);

export interface DashboardDeps extends ClusterAccess {
  readonly launch: DashboardLaunch;
  readonly log: Logger;
  /** Tells the supervisor that no page has been open, and no load has run, for a while. It then ends the process. */
  readonly reportIdle: () => void;
}

/** Starts recording, and gives the page's server. The server does not listen: the supervisor holds its port. */
export function start(deps: DashboardDeps): Server {
  const { launch, clock, log } = deps;
  const recorder = new Recorder(deps);
  const model = new PageModel();
  const traffic = new TrafficModel(model, capabilitiesOf(launch.cluster));
  const stream = new UpdateStream(model, clock);
  const actions = new Actions(deps, log);

  const subscriptions = new Subscriptions({
    ...deps,
    clusterName: launch.cluster.name,
    recorder,
    model,
    traffic,
  });
  stream.onUpdate = (update) => subscriptions.recordWorkloads(update);
  stream.onNewPage = () => subscriptions.refresh();
  const closed = new AbortController();
  subscriptions.start(() => stream.pageCount > 0, closed.signal);

  let lastUsed = clock.now();
  const idleCheck = clock.every(IDLE_CHECK_PERIOD, () => {
    if (stream.pageCount > 0 || actions.runningLoads > 0) lastUsed = clock.now();
    else if (clock.now().hasElapsed(IDLE_TIMEOUT, { since: lastUsed })) deps.reportIdle();
  });

  const views = viewsOf(model, traffic, recorder, deps);
  const server = createPageServer({
    ...launch,
    log,
    onSocket: (socket) => servePage(socket, { stream, views, actions, log }),
  });
  return server.on("close", () => {
    idleCheck.cancel();
    closed.abort();
  });
}

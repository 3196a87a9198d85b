// Started at the first visit to its port, which the supervisor holds, and ended once nobody has watched for a while.
import { realSeconds } from "#base/time";
import { SupervisorClient } from "#client/supervisor-client";
import { KubeClient } from "#client/kube-client";
import { onHandedConnection } from "#component/child-process";
import { runComponent } from "#component/run-component";
import type { DashboardLaunch } from "#protocol/messages/launch";
import { StateFolder } from "#state/state-folder";
import { Actions } from "./actions.ts";
import { UpdateStream } from "./http/update-stream.ts";
import { createPageServer } from "./http/server.ts";
import { PageModel } from "./model/page-model.ts";
import { Recording } from "./model/recording.ts";
import { viewsOf } from "./views.ts";
import { Watcher } from "./watcher.ts";

const LINGER = realSeconds(300);

runComponent<DashboardLaunch>((component) => {
  const { launch, clock, log } = component;
  const { name } = launch.cluster;
  const folder = new StateFolder(launch.stateDirectory);
  const access = {
    ...component,
    api: new KubeClient(folder),
    control: new SupervisorClient({ name, folder }, clock),
  };
  const model = new PageModel();
  const recording = new Recording(clock.now().epochMs);
  const stream = new UpdateStream(model, clock);
  const actions = new Actions(access);

  let stale = true;
  stream.onUpdate = ({ overview, workloads }) => {
    const wasStale = stale;
    stale = overview?.stale ?? stale;
    const rows =
      stale === wasStale ? workloads : { ...workloads, ...Object.fromEntries(model.tables.workloads.rows) };
    recording.noteWorkloads(rows, clock.now().epochMs, stale);
  };
  new Watcher(name, model, recording, access).start(() => stream.pageCount > 0);

  const views = viewsOf(model, recording, access);
  const server = createPageServer({
    ...launch,
    stream,
    views,
    log,
    perform: (action) => actions.perform(action),
  });
  onHandedConnection((socket) => server.emit("connection", socket));

  let since = clock.now();
  clock.every(realSeconds(5), () => {
    if (stream.pageCount > 0 || actions.runningLoads > 0) since = clock.now();
    else if (clock.now().hasElapsed(LINGER, { since })) {
      // The supervisor kills this process, so the call may never be answered.
      component.supervisor.reportIdle().catch(() => {});
    }
  });
  return Promise.resolve();
});

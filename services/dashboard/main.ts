// The supervisor starts this process at the first visit to the dashboard's port, and ends it once it reports being idle.
import { KubeClient } from "#client/kube-client";
import { SupervisorClient } from "#client/supervisor-client";
import { onHandedConnection } from "#component/child-process";
import { runComponent } from "#component/run-component";
import type { DashboardLaunch } from "#protocol/messages/launch";
import { StateFolder } from "#state/state-folder";
import { start } from "./start.ts";

runComponent<DashboardLaunch>(({ launch, clock, log, supervisor }) => {
  const folder = new StateFolder(launch.stateDirectory);
  const server = start({
    launch,
    clock,
    log,
    api: new KubeClient(folder),
    control: new SupervisorClient({ name: launch.cluster.name, folder }, clock),
    reportIdle: () => {
      // The supervisor kills this process, so the call may never be answered.
      supervisor.reportIdle().catch(() => {});
    },
  });
  onHandedConnection((socket) => server.emit("connection", socket));
  return Promise.resolve();
});

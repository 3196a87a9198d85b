import { runElected } from "#kit/leader-election";
import { startControllers } from "./all.ts";

runElected("kube-controller-manager", ({ clock, log, metrics, launch }, { api, informers }) =>
  startControllers({ clock, log, metrics, api, informers, volumesDirectory: launch.volumesDirectory }),
);

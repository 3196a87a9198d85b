import { group } from "../harness/run-scenario.ts";
import { isNew, changeTemplate, workload } from "./objects.ts";

const updates = (updateStrategy, steps) => async (s) => {
  await s.create(workload("daemonSets", { updateStrategy }));
  await s.markReady(3);
  await s.snapshot("daemonSets");
  await changeTemplate(s, "daemonSets");
  for (let step = 0; step < steps; step++) {
    await s.snapshot();
    await s.markReady(1, isNew);
  }
  await s.snapshot();
};

export default group(
  { follow: ["daemonSets", "pods"], trace: ["daemonSets"] },
  {
    "a DaemonSet updates one node at a time": updates({}, 3),
    "maxUnavailable updates two nodes at once": updates({ rollingUpdate: { maxUnavailable: 2 } }, 1),
    "maxSurge starts the new pod first": updates({ rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }, 1),
    "OnDelete leaves a DaemonSet's pods alone": updates({ type: "OnDelete" }, 0),
  },
);

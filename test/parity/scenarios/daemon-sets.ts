import { group } from "../harness/play.ts";
import { isNew, release, workload } from "./objects.ts";

const updates = (updateStrategy, steps) => async (s) => {
  await s.create(workload("daemonSets", { updateStrategy }));
  await s.turnReady(3);
  await s.see("daemonSets");
  await release(s, "daemonSets");
  for (let step = 0; step < steps; step++) {
    await s.see();
    await s.turnReady(1, isNew);
  }
  await s.see();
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

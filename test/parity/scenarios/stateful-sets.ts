import { group } from "../harness/run-scenario.ts";
import { isNew, named, changeTemplate, scale, workload } from "./objects.ts";

const SETS = { follow: ["statefulSets", "pods"], trace: ["statefulSets"] };
const set = (spec) => workload("statefulSets", { serviceName: "web", replicas: 2, ...spec });
const CLAIMS = [
  {
    metadata: { name: "data" },
    spec: {
      storageClassName: "",
      accessModes: ["ReadWriteOnce"],
      resources: { requests: { storage: "1Mi" } },
    },
  },
];

async function ready(s, spec = {}) {
  await s.create(set(spec));
  for (let count = 0; count < (spec.replicas ?? 2); count++) await s.markReady(1);
  await s.snapshot();
}

const keepsClaims = (whenScaled) => async (s) => {
  await ready(s, { volumeClaimTemplates: CLAIMS, persistentVolumeClaimRetentionPolicy: { whenScaled } });
  await scale(s, "statefulSets", 1);
  await s.snapshot();
};

export default [
  ...group(SETS, {
    async "each pod waits for the one before"(s) {
      await s.create(set({ replicas: 3 }));
      await s.snapshot();
      await s.markReady(1);
      await s.snapshot();
    },
    async "parallel pods start together, from the start ordinal"(s) {
      await s.create(set({ replicas: 1, podManagementPolicy: "Parallel", ordinals: { start: 5 } }));
      await s.snapshot();
      await scale(s, "statefulSets", 2);
      await s.snapshot();
    },
    async "scaling down goes from the top"(s) {
      await ready(s, { replicas: 3 });
      await scale(s, "statefulSets", 1);
      await s.snapshot();
    },
    async "an update goes from the top, one at a time"(s) {
      await ready(s);
      await changeTemplate(s, "statefulSets");
      for (let count = 0; count < 2; count++) {
        await s.snapshot();
        await s.markReady(1, isNew);
      }
      await s.snapshot();
    },
    async "a partition holds the lower pods back"(s) {
      await ready(s, { updateStrategy: { rollingUpdate: { partition: 1 } } });
      await changeTemplate(s, "statefulSets");
      await s.markReady(1, isNew);
      await s.snapshot();
    },
    async "OnDelete updates only what is deleted"(s) {
      await ready(s, { updateStrategy: { type: "OnDelete" } });
      await changeTemplate(s, "statefulSets");
      await s.snapshot();
      await s.remove("pods", "web-0");
      await s.snapshot();
    },
    async "a broken update stays stuck after going back"(s) {
      await ready(s);
      for (const version of [2, 1]) {
        await changeTemplate(s, "statefulSets", version);
        await s.snapshot();
      }
    },
    async "a pod has a stable identity"(s) {
      await ready(s, { replicas: 1 });
      await s.read("pods", "web-0", ({ metadata, spec }) => [metadata.labels, spec.hostname, spec.subdomain]);
      await s.patch("statefulSets", "web", { spec: { serviceName: "other" } });
    },
  }),
  ...group(
    { ...SETS, trace: [] },
    {
      async "a failed pod comes back under its name"(s) {
        await ready(s);
        await s.markExited(1, named("web-0"));
        await s.snapshot();
      },
    },
  ),
  ...group(
    { follow: ["statefulSets", "pods", "persistentVolumeClaims"], trace: [] },
    {
      "claims outlive a scale-down": keepsClaims("Retain"),
      "claims go with a scale-down if asked": keepsClaims("Delete"),
    },
  ),
];

import { group } from "../harness/play.ts";
import { configMap, jobSpec, object, workload } from "./objects.ts";

const HOLD = { finalizers: ["example.com/hold"] };
const LET_GO = { metadata: { finalizers: null } };
const ownedBy = (owners, more = {}) => ({
  ownerReferences: owners.map(({ apiVersion, kind, metadata: { name, uid } }) => ({
    apiVersion,
    kind,
    name,
    uid,
    ...more,
  })),
});

const deletesDeployment = (propagationPolicy) => async (s) => {
  await s.create(workload("deployments"));
  await s.turnReady(1);
  await s.see();
  await s.remove("deployments", "web", { propagationPolicy });
  await s.see();
};

const deletesInForeground = (blockOwnerDeletion) => async (s) => {
  const owner = await s.create(configMap("owner"));
  await s.create(configMap("child", {}, { ...HOLD, ...ownedBy([owner], { blockOwnerDeletion }) }));
  await s.see();
  await s.remove("configMaps", "owner", { propagationPolicy: "Foreground" });
  await s.see();
  await s.patch("configMaps", "child", LET_GO);
  await s.see();
};

export default [
  ...group(
    { follow: ["deployments", "replicaSets", "pods"], trace: [] },
    {
      "background deletion takes the whole tree": deletesDeployment("Background"),
      "foreground deletion takes the whole tree": deletesDeployment("Foreground"),
      "orphaning leaves the ReplicaSet": deletesDeployment("Orphan"),
    },
  ),
  ...group(
    { follow: ["jobs", "pods"], trace: [] },
    {
      async "deleting a Job orphans its pods by default"(s) {
        await s.create(object("jobs", "work", { spec: jobSpec() }));
        await s.see();
        await s.remove("jobs", "work");
        await s.see();
      },
    },
  ),
  ...group(
    { follow: ["configMaps"] },
    {
      "a blocking dependent holds its owner": deletesInForeground(true),
      "a dependent that does not block lets its owner go": deletesInForeground(false),
      async "a dependent lives while any owner does"(s) {
        const owners = [await s.create(configMap("a")), await s.create(configMap("b"))];
        await s.create(configMap("child", {}, ownedBy(owners)));
        for (const name of ["a", "b"]) {
          await s.remove("configMaps", name);
          await s.see();
        }
      },
      async "an owner is known by its uid"(s) {
        const owner = await s.create(configMap("owner"));
        await s.create(
          configMap("child", {}, ownedBy([owner], { uid: "00000000-0000-4000-8000-000000000000" })),
        );
        await s.see();
      },
      async "a finalizer holds an object, and none can be added then"(s) {
        await s.create(configMap("a", {}, HOLD));
        await s.remove("configMaps", "a");
        await s.patch("configMaps", "a", {
          metadata: { finalizers: [...HOLD.finalizers, "example.com/more"] },
        });
        await s.see();
        await s.patch("configMaps", "a", LET_GO);
        await s.see();
      },
    },
  ),
];

import { group } from "../harness/run-scenario.ts";
import { configMap, jobSpec, object, workload } from "./objects.ts";

const WITH_FINALIZER = { finalizers: ["example.com/hold"] };
const NO_FINALIZERS = { metadata: { finalizers: null } };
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
  await s.markReady(1);
  await s.snapshot();
  await s.remove("deployments", "web", { propagationPolicy });
  await s.snapshot();
};

const deletesInForeground = (blockOwnerDeletion) => async (s) => {
  const owner = await s.create(configMap("owner"));
  await s.create(configMap("child", {}, { ...WITH_FINALIZER, ...ownedBy([owner], { blockOwnerDeletion }) }));
  await s.snapshot();
  await s.remove("configMaps", "owner", { propagationPolicy: "Foreground" });
  await s.snapshot();
  await s.patch("configMaps", "child", NO_FINALIZERS);
  await s.snapshot();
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
        await s.snapshot();
        await s.remove("jobs", "work");
        await s.snapshot();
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
          await s.snapshot();
        }
      },
      async "an owner is known by its uid"(s) {
        const owner = await s.create(configMap("owner"));
        await s.create(
          configMap("child", {}, ownedBy([owner], { uid: "00000000-0000-4000-8000-000000000000" })),
        );
        await s.snapshot();
      },
      async "a finalizer holds an object, and none can be added then"(s) {
        await s.create(configMap("a", {}, WITH_FINALIZER));
        await s.remove("configMaps", "a");
        await s.patch("configMaps", "a", {
          metadata: { finalizers: [...WITH_FINALIZER.finalizers, "example.com/more"] },
        });
        await s.snapshot();
        await s.patch("configMaps", "a", NO_FINALIZERS);
        await s.snapshot();
      },
    },
  ),
];

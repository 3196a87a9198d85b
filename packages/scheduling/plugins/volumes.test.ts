import { expect, test } from "vitest";
import { storedObject } from "#kube/objects.fixtures";
import { persistentVolumeClaims, persistentVolumes } from "#kube/resources";
import { BIND_COMPLETED } from "#kube/volumes";
import { node, pod, stateOf, ZONE } from "../cluster.fixtures.ts";
import { PodFilters } from "../pod-filters.ts";
import { podInfoOf } from "../state/pod-info.ts";

const claimOf = (spec, metadata) =>
  storedObject(persistentVolumeClaims, "data", {
    metadata,
    spec: { resources: { requests: { storage: "1" } }, ...spec },
  });
const bound = (spec) => claimOf({ volumeName: "v", ...spec }, { annotations: { [BIND_COMPLETED]: "yes" } });
const volumeOf = (labels) =>
  storedObject(persistentVolumes, "v", {
    metadata: { labels },
    spec: { capacity: { storage: "1" } },
    status: { phase: "Available" },
  });
const user = (name, more) =>
  pod(name, { volumes: [{ name: "v", persistentVolumeClaim: { claimName: "data" } }], ...more });
const LOCAL = { provisioner: "kubernetes.io/no-provisioner", volumeBindingMode: "WaitForFirstConsumer" };

function stateWith({ claim, volume, storageClass, pods }) {
  const storage = {
    claim: () => claim,
    volume: () => volume,
    classOf: () => storageClass,
    volumesAvailableTo: () => (volume ? [volume] : []),
  };
  return stateOf({ nodes: [node("n", { zone: "a" })], pods, lookups: { storage } });
}
const refusal = (state) => new PodFilters(podInfoOf(user("p")), state).check(state.node("n"))?.reasons.join();

test.each([
  [{}, 'persistentvolumeclaim "data" not found'],
  [{ claim: claimOf() }, "pod has unbound immediate PersistentVolumeClaims"],
  [{ claim: claimOf(), storageClass: LOCAL }, "node(s) didn't find available persistent volumes to bind"],
  [{ claim: bound(), volume: volumeOf({ [ZONE]: "b" }) }, "node(s) had no available volume zone"],
  [{ claim: bound(), volume: volumeOf({ [ZONE]: "a__b" }) }, undefined],
])("%#: %j", (world, want) => expect(refusal(stateWith(world))).toBe(want));

test("a volume that another claim is being given is not offered", () => {
  const volume = volumeOf();
  const state = stateWith({ claim: claimOf(), volume, storageClass: LOCAL });
  const forget = state.assumedBindings.assume({
    claim: claimOf({}, { uid: "rival" }),
    volume,
    nodeName: "n",
  });
  expect(refusal(state)).toContain("didn't find available");
  forget();
  expect(refusal(state)).toBeUndefined();
});

test("preempting the holder of a ReadWriteOncePod claim would help", () => {
  const holder = user("holder", { on: "n" });
  const state = stateWith({
    claim: bound({ accessModes: ["ReadWriteOncePod"] }),
    volume: volumeOf(),
    pods: [holder],
  });
  const filters = new PodFilters(podInfoOf(user("p")), state);
  expect(filters.check(state.node("n")).resolvable).toBe(true);
  const without = filters.whatIf(state.node("n"), (copy, move) => {
    move(podInfoOf(holder), -1);
    return filters.check(copy);
  });
  expect(without).toBeUndefined();
});

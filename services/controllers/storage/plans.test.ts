import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ERASURE_FINALIZER } from "#kube/folder-volumes";
import { referenceTo } from "#kube/meta";
import { aNode, CREATED_AT, storedObject } from "#kube/objects.fixtures";
import {
  persistentVolumeClaims,
  persistentVolumes,
  storageClasses,
  volumeAttachments,
} from "#kube/resources";
import { BIND_COMPLETED, FOLDER_DRIVER, SELECTED_NODE } from "#kube/volumes";
import {
  at,
  created,
  deleted,
  runningPod,
  recordedEvents,
  stepsOfType,
  written,
} from "../shared/plans.fixtures.ts";
import { planAttachments } from "./attachments.ts";
import { planClaim } from "./plan-claim.ts";
import { isDueForErasure, planVolume } from "./plan-volume.ts";

const accessModes = ["ReadWriteOnce"];
const claimOf = (name, { size = "1Gi", metadata, ...spec } = {}) =>
  storedObject(persistentVolumeClaims, name, {
    metadata,
    spec: { accessModes, resources: { requests: { storage: size } }, storageClassName: "c", ...spec },
    status: { phase: "Pending" },
  });
const volumeOf = (name, { size = "1Gi", phase = "Available", metadata, ...spec } = {}) =>
  storedObject(persistentVolumes, name, {
    metadata,
    spec: { accessModes, capacity: { storage: size }, storageClassName: "c", ...spec },
    status: { phase },
  });
const classOf = (more) => storedObject(storageClasses, "c", { provisioner: FOLDER_DRIVER, ...more });
const plan = (claim, more) => planClaim({ claim, volumes: [], nodes: [aNode("n")], users: [], ...more });
const csi = { driver: FOLDER_DRIVER, volumeHandle: "v" };

describe("a claim", () => {
  test("takes the smallest free volume that fits", () => {
    const volumes = [
      volumeOf("huge", { size: "9Gi" }),
      volumeOf("tiny", { size: "1Mi" }),
      volumeOf("other-class", { storageClassName: "d" }),
      volumeOf("other-mode", { accessModes: ["ReadOnlyMany"] }),
      volumeOf("released", {
        phase: "Released",
        claimRef: { namespace: "default", name: "a", uid: "earlier" },
      }),
      volumeOf("right", { size: "2Gi" }),
    ];
    expect(written(plan(claimOf("a"), { volumes }))).toMatchObject([
      { metadata: { name: "right" }, spec: { claimRef: { uid: "uid-a" } } },
    ]);
  });

  test.each([
    [{ storageClassName: "" }, undefined, "FailedBinding: no persistent volumes available"],
    [{}, undefined, 'ProvisioningFailed: storageclass.storage.k8s.io "c" not found'],
    [{}, classOf({ provisioner: "ebs.csi.aws.com" }), "ExternalProvisioning: Waiting for a volume"],
    [{ volumeMode: "Block" }, classOf(), "a folder cannot be a block device"],
    [{ dataSource: { name: "b" } }, classOf(), "does not copy data sources"],
    [{}, classOf({ parameters: { topology: "rack" } }), "must be one of zone, node, cluster"],
    [
      {},
      classOf({ allowedTopologies: [{ matchLabelExpressions: [{ key: "k", values: ["v"] }] }] }),
      "no available topology",
    ],
  ])("says why it waits: %#", (spec, storageClass, text) => {
    const decision = plan(claimOf("a", spec), { storageClass });
    expect(recordedEvents(decision)).toEqual([expect.stringContaining(text)]);
    expect(created(decision)).toEqual([]);
  });

  test("gives up a selected node that is gone", () => {
    const claim = claimOf("a", { metadata: { annotations: { [SELECTED_NODE]: "gone" } } });
    expect(written(plan(claim, { storageClass: classOf(), nodes: [] }))[0].metadata.annotations).toEqual({});
  });

  const bound = claimOf("a", {
    size: "2Gi",
    volumeName: "v",
    metadata: { annotations: { [BIND_COMPLETED]: "yes" } },
  });
  test("is Lost without its volume", () => expect(written(plan(bound))[0].status.phase).toBe("Lost"));

  test("grows its volume", () => {
    const volumes = [volumeOf("v", { csi, claimRef: referenceTo(bound) })];
    expect(written(plan(bound, { volumes }))[0].spec.capacity).toEqual({ storage: "2Gi" });
  });
});

describe("a volume that is deleted before its claim", () => {
  const claim = claimOf("a", { volumeName: "v" });
  const going = (phase, persistentVolumeReclaimPolicy) =>
    volumeOf("v", {
      csi,
      phase,
      persistentVolumeReclaimPolicy,
      claimRef: referenceTo(claim),
      metadata: { deletionTimestamp: CREATED_AT, finalizers: [ERASURE_FINALIZER] },
    });

  test("keeps its data while it is bound, and is erased after", () => {
    expect(planVolume({ volume: going("Bound", "Delete"), claim }).actions).toEqual([]);
    expect([going("Bound", "Delete"), going("Released", "Delete")].map(isDueForErasure)).toEqual([
      false,
      true,
    ]);
  });

  test("is never erased once its policy is Retain", () => {
    const volume = going("Released", "Retain");
    expect(isDueForErasure(volume)).toBe(false);
    expect(stepsOfType(planVolume({ volume }), "patch-metadata")[0].metadata.finalizers).toEqual([]);
  });
});

test.each([
  ["a healthy node lets go at once", "True", [], 0, ["va"]],
  ["a silent one keeps its volume for six minutes", "Unknown", [], 359, []],
  ["and then loses it", "Unknown", [], 360, ["va"]],
  ["unless it is out of service", "Unknown", [{ key: "node.kubernetes.io/out-of-service" }], 0, ["va"]],
])("%s", (_name, status, taints, seconds, want) => {
  const attachment = storedObject(volumeAttachments, "va", {
    spec: { nodeName: "old" },
    status: { attached: true },
  });
  const nodeNamed = (name) =>
    aNode(name, { spec: { taints }, status: { conditions: [{ type: "Ready", status }] } });
  const observed = {
    volume: volumeOf("v", { csi }),
    users: [runningPod("p")],
    attachments: [attachment],
    unusedSince: new Map([["old", at(0)]]),
    nodeNamed,
  };
  const decision = planAttachments(observed, at(seconds));
  expect([deleted(decision), created(decision)]).toEqual([want, []]);
});

test("under stale caches and lost writes no volume gets two claims, and in the end as many bind as can", () => {
  const [claimNames, volumeNames] = [
    ["a", "b", "c", "d"],
    ["x", "y", "z"],
  ];
  const step = fc.record({
    name: fc.constantFrom(...claimNames, ...volumeNames),
    lag: fc.nat(3),
    isLost: fc.boolean(),
  });
  const property = fc.property(fc.array(step, { minLength: 40, maxLength: 80 }), (steps) => {
    const objects = [
      ...claimNames.map((name) => claimOf(name)),
      ...volumeNames.map((name) => volumeOf(name)),
    ];
    const history = [Object.fromEntries(objects.map((object) => [object.metadata.name, object]))];
    const taken = () => claimNames.flatMap((name) => history.at(-1)[name].spec.volumeName ?? []);
    const pass = ({ name, lag = 0, isLost }) => {
      const [seen, stored] = [history.at(-1 - Math.min(lag, history.length - 1)), history.at(-1)];
      const { volumeName, claimRef } = seen[name].spec;
      const decision = claimNames.includes(name)
        ? plan(seen[name], { volumes: (volumeName ? [volumeName] : volumeNames).map((each) => seen[each]) })
        : planVolume({ volume: seen[name], claim: seen[claimRef?.name] });
      for (const { metadata, ...rest } of isLost ? [] : written(decision)) {
        if (metadata.resourceVersion !== stored[metadata.name].metadata.resourceVersion) return;
        const next = { ...rest, metadata: { ...metadata, resourceVersion: `v${history.length}` } };
        history.push({ ...stored, [metadata.name]: next });
      }
      if (new Set(taken()).size < taken().length) throw new Error(`shared: ${taken().join()}`);
    };
    steps.forEach(pass);
    for (let round = 0; round < 8; round++)
      for (const name of [...claimNames, ...volumeNames]) pass({ name });
    const phases = Object.values(history.at(-1)).map(({ status }) => status.phase);
    expect(phases.sort()).toEqual([...Array(6).fill("Bound"), "Pending"]);
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

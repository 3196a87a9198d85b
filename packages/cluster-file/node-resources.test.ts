import { expect, test } from "vitest";
import { sameJson } from "#kube/meta";
import { hostCapsOf } from "#protocol/settings/node-resources";
import { clusterFile, configOf } from "./schema.ts";

const nodeWith = (settings) => configOf("test", clusterFile.parse({ nodes: [settings] }), "none").nodes[0];

test("a node that sets no cap is described as before there were any, or a kept cluster would lose its added nodes", () => {
  const kept = { diskBytes: 2 ** 30, hugePages: {}, reserved: {}, eviction: {} };
  const { resources, kubelet } = nodeWith({ disk: "1Gi" });
  expect([sameJson(resources, kept), kubelet]).toEqual([true, undefined]);
});

test("each cap that protects the host can be set by itself", () => {
  expect(hostCapsOf(nodeWith({ hostDiskReserve: 0, maxLayerMemory: "1Gi" }))).toEqual({
    maxProcesses: 10_000,
    diskReserveBytes: 0,
    layerMemoryBytes: 2 ** 30,
  });
});

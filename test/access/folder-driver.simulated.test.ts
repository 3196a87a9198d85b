// The test plays a real controller manager, which asks a CSI driver for all that it does not do itself.
import { expect, test } from "vitest";
import { pathOf } from "../support/api.ts";
import { claim } from "../support/objects.ts";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import { eventIn, gone, objectWhen } from "../support/wait.ts";

const cluster = useSimulatedCluster({ nodes: 2 }, { without: ["controllers", "scheduler", "hpa"] });
const annotations = {
  "volume.kubernetes.io/storage-provisioner": "folder.kubedrill.dev",
  "volume.kubernetes.io/selected-node": "node-2",
};
const asked = (spec) => ({ ...claim("data", spec), metadata: { name: "data", annotations } });
const patch = (path, body) =>
  cluster.api.send(path, {
    method: "PATCH",
    headers: { "content-type": "application/merge-patch+json" },
    body: JSON.stringify(body),
  });

test.each(["Retain", "Delete"])(
  "a volume is made in the selected node's zone, attached, and reclaimed by %s",
  async (policy) => {
    const [{ metadata }] = await cluster.apply("default", asked());
    const name = `pvc-${metadata.uid}`;
    const volume = await objectWhen(cluster, "persistentVolumes", name, "", () => true);
    expect(volume.spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0].values).toEqual([
      "zone-b",
    ]);

    const spec = {
      attacher: "folder.kubedrill.dev",
      nodeName: "node-2",
      source: { persistentVolumeName: name },
    };
    await cluster.apply("default", {
      apiVersion: "storage.k8s.io/v1",
      kind: "VolumeAttachment",
      metadata: { name },
      spec,
    });
    await objectWhen(cluster, "volumeAttachments", name, "", ({ status }) => status.attached);

    const path = pathOf("persistentVolumes", "", name);
    await patch(path, { metadata: { finalizers: null }, spec: { persistentVolumeReclaimPolicy: policy } });
    await patch(`${path}/status`, { status: { phase: "Released" } });
    if (policy === "Delete") return void (await gone(cluster, "persistentVolumes", name));
    await cluster.passSeconds(10);
    expect((await cluster.api.get("persistentVolumes", name)).metadata.deletionTimestamp).toBeUndefined();
  },
);

test("a claim that cannot be served says why", async () => {
  await cluster.apply("default", asked({ volumeMode: "Block" }));
  await eventIn(cluster, "default", { name: "data", reason: "ProvisioningFailed", text: "block device" });
});

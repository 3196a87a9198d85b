import { keyOf } from "#kube/meta";
import type { PersistentVolume, PersistentVolumeClaim } from "#kube/types";
import { claimKeyOf, classOf, defaultClassOf, isBound, SELECTED_NODE } from "#kube/volumes";
import { startReconciler, type ControllerContext } from "../shared/context.ts";
import type { StorageCaches } from "./caches.ts";
import { planClaim, type ObservedClaim } from "./plan-claim.ts";
import { planVolume, type ObservedVolume } from "./plan-volume.ts";

const SOURCE = "persistentvolume-controller";
/** The index value of claims that name no volume, and of volumes that name no claim. */
const FREE = "";

const listed = <T>(item: T | undefined): T[] => (item ? [item] : []);

export function startBinding(context: ControllerContext, caches: StorageCaches): void {
  const { claims, volumes, classes, nodes, usersOf } = caches;
  const claimsNaming = claims.index(({ spec }) => spec.volumeName ?? FREE);
  const volumesNaming = volumes.index((volume) => claimKeyOf(volume) ?? FREE);

  const candidateNodesOf = (claim: PersistentVolumeClaim): ObservedClaim["nodes"] => {
    const selected = claim.metadata.annotations?.[SELECTED_NODE];
    if (selected) return listed(nodes.get(selected));
    return isBound(claim) ? [] : nodes.list();
  };

  startReconciler<ObservedClaim>(context, {
    name: "volume-claim",
    kind: "PersistentVolumeClaim",
    reportsAs: SOURCE,
    watch(enqueue) {
      const enqueueNaming = (name: string, storedAtMs?: number): void =>
        claimsNaming(name).forEach((claim) => enqueue(keyOf(claim), storedAtMs));
      claims.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
      classes.onChange(({ storedAtMs }) => enqueueNaming(FREE, storedAtMs));
      volumes.onChange(({ key, object, storedAtMs }) => {
        enqueueNaming(key, storedAtMs);
        const claimKey = claimKeyOf(object);
        if (claimKey) enqueue(claimKey, storedAtMs);
        else enqueueNaming(FREE, storedAtMs);
      });
    },
    async observe(key) {
      const claim = claims.get(key);
      if (!claim) return undefined;
      const { volumeName } = claim.spec;

      if (volumeName && !volumes.get(volumeName) && claim.status.phase !== "Lost") await volumes.refresh();

      return {
        claim,
        volumes: volumeName
          ? listed(volumes.get(volumeName))
          : [key, FREE].flatMap((by) => volumesNaming(by)),
        storageClass: classes.get(classOf(claim) ?? ""),
        defaultClass: defaultClassOf(classes.list()),
        nodes: candidateNodesOf(claim),
        users: usersOf(key),
      };
    },
    plan: planClaim,
  });

  const claimOf = (volume: PersistentVolume): PersistentVolumeClaim | undefined => {
    const claim = claims.get(claimKeyOf(volume) ?? "");
    return claim?.metadata.uid === volume.spec.claimRef?.uid ? claim : undefined;
  };
  startReconciler<ObservedVolume>(context, {
    name: "volume",
    reportsAs: SOURCE,
    watch(enqueue) {
      volumes.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
      claims.onChange(({ key, storedAtMs }) => {
        for (const volume of volumesNaming(key)) enqueue(keyOf(volume), storedAtMs);
      });
    },
    async observe(key) {
      const volume = volumes.get(key);
      if (!volume) return undefined;
      // Releasing can erase data, so it must never rest on a cache that has not yet seen the claim.
      if (volume.spec.claimRef?.uid && !claimOf(volume)) await claims.refresh();
      return { volume, claim: claimOf(volume) };
    },
    plan: planVolume,
  });
}

// Upstream: pkg/scheduler/framework/plugins/volumebinding/binder.go.
import { TimeoutError, type Clock } from "#base/clock";
import { messageOf } from "#base/errors";
import { clusterSeconds } from "#base/time";
import type { ApiClient } from "#component/api-client";
import type { Informer } from "#component/informer";
import type { Informers } from "#component/informers";
import { isTerminating, keyOf } from "#kube/meta";
import { persistentVolumeClaims, persistentVolumes } from "#kube/resources";
import type { PersistentVolume, PersistentVolumeClaim } from "#kube/types";
import { withClaimRef, isBound, isReservedFor, isReachableFrom, SELECTED_NODE } from "#kube/volumes";
import type { ClusterState } from "#scheduling/state/cluster-state";
import type { ClaimBinding } from "#scheduling/state/storage";

const BIND_TIMEOUT = clusterSeconds(600, { floorSeconds: 30 });

/** Binds a pod's WaitForFirstConsumer claims, before the pod itself is bound. */
export class ClaimBinder {
  private readonly claims: Informer<PersistentVolumeClaim>;
  private readonly volumes: Informer<PersistentVolume>;
  private readonly waiters = new Set<() => void>();
  /** The writes in flight, by claim uid. */
  private readonly writes = new Map<string, Promise<unknown>>();

  constructor(
    private readonly api: ApiClient,
    informers: Pick<Informers, "of">,
    private readonly state: ClusterState,
    private readonly clock: Clock,
  ) {
    this.claims = informers.of(persistentVolumeClaims);
    this.volumes = informers.of(persistentVolumes);
    for (const cache of [this.claims, this.volumes])
      cache.onChange(() => this.waiters.forEach((wake) => wake()));
  }

  /** Writes the bindings, which are assumed from this call on. Resolves once the controllers have bound every claim. */
  async bind(claimBindings: readonly ClaimBinding[]): Promise<void> {
    try {
      await Promise.all(claimBindings.map((claimBinding) => this.write(claimBinding)));
      await this.clock.within(BIND_TIMEOUT, async (signal) => {
        while (!signal.aborted && !claimBindings.every((claimBinding) => this.isBoundAsChosen(claimBinding)))
          await this.nextChange();
      });
    } catch (error) {
      const why = error instanceof TimeoutError ? "context deadline exceeded" : messageOf(error);
      throw new Error(`running PreBind plugin "VolumeBinding": binding volumes: ${why}`, { cause: error });
    }
  }

  private async write(claimBinding: ClaimBinding): Promise<void> {
    const { claim, volume, nodeName } = claimBinding;
    const { uid, resourceVersion, annotations } = claim.metadata;
    const isWritten = volume ? volume.spec.claimRef : annotations?.[SELECTED_NODE];
    if (isWritten) return;
    // Another pod that uses this claim may be writing the same binding.
    const writing = this.writes.get(uid);
    if (writing) {
      await writing;
      return;
    }

    const forget = this.state.assumedBindings.assume(claimBinding);
    const metadata = { uid, resourceVersion, annotations: { [SELECTED_NODE]: nodeName } };
    const write = volume
      ? this.api.update(persistentVolumes, withClaimRef(volume, claim))
      : this.api.patch(persistentVolumeClaims, claim.metadata, { metadata });
    this.writes.set(uid, write);
    await write.finally(() => {
      this.writes.delete(uid);
      forget();
    });
  }

  /** Whether the claim is now bound to a volume that the node can reach. Throws if it never will be. */
  private isBoundAsChosen({ claim: chosen, volume: wanted, nodeName }: ClaimBinding): boolean {
    const { name, uid } = chosen.metadata;
    const claim = this.claims.get(keyOf(chosen));
    if (claim?.metadata.uid !== uid || isTerminating(claim))
      throw new Error(`persistentvolumeclaim "${name}" not found`);
    if (!isBound(claim)) {
      const given = wanted && this.volumes.get(keyOf(wanted));
      const holds = wanted
        ? given && isReservedFor(given, claim)
        : claim.metadata.annotations?.[SELECTED_NODE] === nodeName;
      if (holds) return false;
      throw new Error(`provisioning failed for PVC "${name}"`);
    }
    const volume = this.volumes.get(claim.spec.volumeName ?? "");
    const node = this.state.node(nodeName)?.node;
    if (!volume) return false;
    if (node && isReachableFrom(volume, node)) return true;
    throw new Error(`pv "${volume.metadata.name}" node affinity doesn't match node "${nodeName}"`);
  }

  private nextChange(): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        this.waiters.delete(wake);
        resolve();
      };
      this.waiters.add(wake);
    });
  }
}

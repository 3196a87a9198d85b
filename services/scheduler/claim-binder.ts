import { TimeoutError, type Clock } from "#base/clock";
import { messageOf } from "#base/errors";
import { clusterSeconds } from "#base/time";
import type { ApiClient } from "#component/api-client";
import type { Informer } from "#component/informer";
import type { Informers } from "#component/informers";
import { isTerminating, keyOf } from "#kube/meta";
import { persistentVolumeClaims, persistentVolumes } from "#kube/resources";
import type { PersistentVolume, PersistentVolumeClaim } from "#kube/types";
import { givenTo, isBound, isKeptFor, isReachableFrom, SELECTED_NODE } from "#kube/volumes";
import type { ClusterState } from "#scheduling/state/cluster-state";
import type { ClaimChoice } from "#scheduling/state/storage";

const BIND_TIMEOUT = clusterSeconds(600, { floorSeconds: 30 });

/** Meets the claims that waited for their pod, before the pod is bound. */
export class ClaimBinder {
  private readonly claims: Informer<PersistentVolumeClaim>;
  private readonly volumes: Informer<PersistentVolume>;
  private readonly waiters = new Set<() => void>();
  /** By claim uid. */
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

  /** The choices count from the call on. Resolves once the controllers have bound every claim. */
  async bind(choices: readonly ClaimChoice[]): Promise<void> {
    try {
      await Promise.all(choices.map((choice) => this.write(choice)));
      await this.clock.within(BIND_TIMEOUT, async (signal) => {
        while (!signal.aborted && !choices.every((choice) => this.isMet(choice))) await this.nextChange();
      });
    } catch (error) {
      const why = error instanceof TimeoutError ? "context deadline exceeded" : messageOf(error);
      throw new Error(`running PreBind plugin "VolumeBinding": binding volumes: ${why}`, { cause: error });
    }
  }

  private async write(choice: ClaimChoice): Promise<void> {
    const { claim, volume, nodeName } = choice;
    const { uid, resourceVersion, annotations } = claim.metadata;
    const isWritten = volume ? volume.spec.claimRef : annotations?.[SELECTED_NODE];
    if (isWritten) return;
    // Another pod of the same claim may be writing the same choice.
    const writing = this.writes.get(uid);
    if (writing) return void (await writing);

    const forget = this.state.claimChoices.assume(choice);
    const metadata = { uid, resourceVersion, annotations: { [SELECTED_NODE]: nodeName } };
    const write = volume
      ? this.api.update(persistentVolumes, givenTo(volume, claim))
      : this.api.patch(persistentVolumeClaims, claim.metadata, { metadata });
    this.writes.set(uid, write);
    await write.finally(() => {
      this.writes.delete(uid);
      forget();
    });
  }

  /** Throws if it never will be. */
  private isMet({ claim: chosen, volume: wanted, nodeName }: ClaimChoice): boolean {
    const { name, uid } = chosen.metadata;
    const claim = this.claims.get(keyOf(chosen));
    if (claim?.metadata.uid !== uid || isTerminating(claim))
      throw new Error(`persistentvolumeclaim "${name}" not found`);
    if (!isBound(claim)) {
      const given = wanted && this.volumes.get(keyOf(wanted));
      const holds = wanted
        ? given && isKeptFor(given, claim)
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

import { SetsByKey } from "#base/collections";

/**
 * The pods that each HPA selected at its last pass. Two HPAs that share a pod would undo each other's work, so
 * both stop.
 */
export class SelectedPods {
  private readonly podsByHpa = new Map<string, readonly string[]>();
  private readonly hpasByPod = new SetsByKey<string>();

  /** Replaces the pods that an HPA selects. Returns the sorted keys of all HPAs that select any of them. */
  select(hpaKey: string, podUids: readonly string[]): string[] {
    this.release(hpaKey);
    this.podsByHpa.set(hpaKey, podUids);
    for (const uid of podUids) this.hpasByPod.add(uid, hpaKey);
    return [...new Set(podUids.flatMap((uid) => [...this.hpasByPod.get(uid)]))].sort();
  }

  release(hpaKey: string): void {
    for (const uid of this.podsByHpa.get(hpaKey) ?? []) this.hpasByPod.delete(uid, hpaKey);
    this.podsByHpa.delete(hpaKey);
  }
}

import { SetsByKey } from "#base/collections";

/** Which autoscalers selected which pods at their last pass. Two that share a pod would fight, so both stop. */
export class PodClaims {
  private readonly podsByClaimant = new Map<string, readonly string[]>();
  private readonly claimantsByPod = new SetsByKey<string>();

  /** Replaces the claimant's claims. Returns, sorted, all who claim any of these pods. */
  claim(claimant: string, podUids: readonly string[]): string[] {
    this.release(claimant);
    this.podsByClaimant.set(claimant, podUids);
    for (const uid of podUids) this.claimantsByPod.add(uid, claimant);
    return [...new Set(podUids.flatMap((uid) => [...this.claimantsByPod.get(uid)]))].sort();
  }

  release(claimant: string): void {
    for (const uid of this.podsByClaimant.get(claimant) ?? []) this.claimantsByPod.delete(uid, claimant);
    this.podsByClaimant.delete(claimant);
  }
}

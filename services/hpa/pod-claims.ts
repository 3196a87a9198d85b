/** Which autoscalers selected which pods at their last pass. Two that share a pod would fight, so both stop. */
export class PodClaims {
  private readonly podsByClaimant = new Map<string, readonly string[]>();
  private readonly claimantsByPod = new Map<string, readonly string[]>();

  /** Replaces the claimant's claims. Returns, sorted, all who claim any of these pods. */
  claim(claimant: string, podUids: readonly string[]): string[] {
    this.release(claimant);
    this.podsByClaimant.set(claimant, podUids);
    for (const uid of podUids) this.claimantsByPod.set(uid, [...this.claimantsOf(uid), claimant]);
    return [...new Set(podUids.flatMap((uid) => this.claimantsOf(uid)))].sort();
  }

  release(claimant: string): void {
    for (const uid of this.podsByClaimant.get(claimant) ?? []) {
      const others = this.claimantsOf(uid).filter((other) => other !== claimant);
      if (others.length > 0) this.claimantsByPod.set(uid, others);
      else this.claimantsByPod.delete(uid);
    }
    this.podsByClaimant.delete(claimant);
  }

  private claimantsOf(podUid: string): readonly string[] {
    return this.claimantsByPod.get(podUid) ?? [];
  }
}

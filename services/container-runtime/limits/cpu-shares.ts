export interface CpuClaim {
  /** 0 means none, for both. */
  readonly requestMillis: number;
  readonly limitMillis: number;
  readonly demandMillis: number;
}

/** The kernel's floor is 2, but a share that small would be handed out as one long stop after another. */
const LEAST_WEIGHT = 10;

const weightOf = ({ requestMillis }: CpuClaim): number => Math.max(requestMillis, LEAST_WEIGHT);
const wantOf = ({ demandMillis, limitMillis }: CpuClaim): number =>
  Math.min(demandMillis, limitMillis || Infinity);

/** Millicores for each unit of weight, once those that want less than their share have been served. */
function fairLevel(capacityMillis: number, claims: readonly CpuClaim[]): number {
  if (claims.reduce((sum, claim) => sum + wantOf(claim), 0) <= capacityMillis) return Infinity;
  let left = capacityMillis;
  let weights = claims.reduce((sum, claim) => sum + weightOf(claim), 0);
  const need = (claim: CpuClaim): number => Math.min(wantOf(claim) / weightOf(claim), Number.MAX_VALUE);
  for (const claim of claims.toSorted((a, b) => need(a) - need(b))) {
    if (need(claim) > left / weights) break;
    left -= wantOf(claim);
    weights -= weightOf(claim);
  }
  return weights > 0 ? left / weights : Infinity;
}

/** What each container may use next: its limit, or on a full node its share by requests if that is less. */
export function shareCpu(capacityMillis: number, claims: readonly CpuClaim[]): number[] {
  const level = fairLevel(capacityMillis, claims);
  return claims.map((claim) =>
    Math.min(claim.limitMillis || Infinity, weightOf(claim) * level, capacityMillis),
  );
}

import { groupBy, sum } from "#base/collections";

export interface CpuClaim {
  /** 0 means none, for both. */
  readonly requestMillis: number;
  readonly limitMillis: number;
  readonly demandMillis: number;
}

/** The kernel's floor is 2, but a share that small would be handed out as one long stop after another. */
const MIN_WEIGHT = 10;

const weightOf = ({ requestMillis }: CpuClaim): number => Math.max(requestMillis, MIN_WEIGHT);
const wantOf = ({ demandMillis, limitMillis }: CpuClaim): number =>
  Math.min(demandMillis, limitMillis || Infinity);

/** Millicores for each unit of weight, once those that want less than their share have been served. */
function fairLevel(capacityMillis: number, claims: readonly CpuClaim[]): number {
  if (sum(claims, wantOf) <= capacityMillis) return Infinity;
  let left = capacityMillis;
  let weights = sum(claims, weightOf);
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

/** What a pod asks for as a whole. 0 means none, for both. */
export interface PodClaim {
  readonly uid: string;
  readonly requestMillis: number;
  readonly limitMillis: number;
}

export interface Allowance {
  readonly millis: number;
  /** A limit sets it, its own or its pod's, and not a full node. */
  readonly isLimit: boolean;
}

export const byPod = <T extends { readonly pod: PodClaim }>(members: Iterable<T>): [PodClaim, T[]][] =>
  [...groupBy(members, ({ pod }) => pod.uid).values()].map((group) => [group[0].pod, group]);

/** As cgroups nest: the node is shared among pods, and each pod's part among its containers. */
export function shareNode(
  capacityMillis: number,
  claims: readonly (CpuClaim & { readonly pod: PodClaim })[],
): Allowance[] {
  const pods = byPod(claims.map((claim, at) => ({ ...claim, at })));
  const podClaims = pods.map(([{ requestMillis, limitMillis }, members]) => ({
    requestMillis: requestMillis || sum(members, (member) => member.requestMillis),
    limitMillis,
    demandMillis: sum(members, wantOf),
  }));
  const podShares = shareCpu(capacityMillis, podClaims);
  const allowances: Allowance[] = [];
  for (const [index, [pod, members]] of pods.entries()) {
    const podMillis = podShares[index] ?? 0;
    const shares = shareCpu(podMillis, members);
    for (const [position, { at, limitMillis }] of members.entries()) {
      const millis = shares[position] ?? 0;
      allowances[at] = { millis, isLimit: millis === limitMillis || podMillis === pod.limitMillis };
    }
  }
  return allowances;
}

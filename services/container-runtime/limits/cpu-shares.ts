import { groupBy, sum } from "#base/collections";

export interface CpuClaim {
  /** A request or limit of zero is unset. */
  readonly requestMillis: number;
  readonly limitMillis: number;
  readonly demandMillis: number;
}

/** The smallest weight. The kernel's is 2, but a share that small would mean one long suspension after another. */
const MIN_WEIGHT = 10;

const weightOf = ({ requestMillis }: CpuClaim): number => Math.max(requestMillis, MIN_WEIGHT);
const wantOf = ({ demandMillis, limitMillis }: CpuClaim): number =>
  Math.min(demandMillis, limitMillis || Infinity);

/** The millicores for each unit of weight, after the claims that want less than their share have been met. */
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

/** The millicores that each claim may use next: its limit, or on a full node its share by requests if that is less. */
export function shareCpu(capacityMillis: number, claims: readonly CpuClaim[]): number[] {
  const level = fairLevel(capacityMillis, claims);
  return claims.map((claim) =>
    Math.min(claim.limitMillis || Infinity, weightOf(claim) * level, capacityMillis),
  );
}

/** The CPU request and limit of a pod as a whole. Zero means that it is unset. */
export interface PodClaim {
  readonly uid: string;
  readonly requestMillis: number;
  readonly limitMillis: number;
}

export interface Allowance {
  readonly millis: number;
  /** Whether the container's or its pod's limit sets the allowance, as opposed to contention on a full node. */
  readonly isLimit: boolean;
}

type NestedClaim = CpuClaim & { readonly pod: PodClaim };

export const byPod = <T extends { readonly pod: PodClaim }>(members: Iterable<T>): [PodClaim, T[]][] =>
  [...groupBy(members, ({ pod }) => pod.uid).values()].map((group) => [group[0].pod, group]);

/** Shares a node's CPU as nested cgroups do: first among pods, and then each pod's share among its containers. */
export function shareNode(capacityMillis: number, claims: readonly NestedClaim[]): Allowance[] {
  const isShared = sum(claims, wantOf) > capacityMillis || claims.some(({ pod }) => pod.limitMillis > 0);
  if (isShared) return shareAmongPods(capacityMillis, claims);
  return claims.map(({ limitMillis }) => {
    const millis = Math.min(limitMillis || Infinity, capacityMillis);
    return { millis, isLimit: millis === limitMillis };
  });
}

/** The long way of `shareNode`, which only a full node or a pod with a limit of its own needs. */
export function shareAmongPods(capacityMillis: number, claims: readonly NestedClaim[]): Allowance[] {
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

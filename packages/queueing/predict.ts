import { lightLoadFactor } from "#protocol/messages/stand-in-decisions";
import type { StandInProfile } from "#protocol/settings/stand-in-profile";
import { supplyOf, sustainedCores, type CpuSupply } from "./cpu.ts";
import { capacityOf, steadyState, type Service } from "./steady-state.ts";

/** The network's round trip in a simulated cluster. A request on a new connection takes two. */
export const ROUND_TRIP_MS = 0.5;
/** The memory that a modelled container has besides its profile's, about what the stand-in's own process may reach. */
export const OWN_MEMORY_BYTES = 10 * 2 ** 20;

export interface Conditions {
  /** The rate that reaches one pod. */
  readonly ratePerSecond: number;
  readonly cpuLimitMillis?: number;
  readonly nodeCpuMillis?: number;
  /** How many pods an evenly spaced load is shared among at random: 1 by default, and Infinity for Poisson arrivals. */
  readonly pods?: number;
  readonly timeoutMs?: number;
  /** How many requests to simulate. The time that it takes and the precision of the tail both grow with this. */
  readonly requests?: number;
}

export interface Prediction {
  readonly cpuMillis: number;
  /** The rate as a share of the most that the pod can serve. From 1 on, the queue grows until every request fails. */
  readonly utilization: number;
  readonly meanMs: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly failedShare: number;
}

/** The mean CPU time of a request to a warm pod at that rate. */
export const cpuMsAt = (profile: StandInProfile, ratePerSecond: number): number =>
  (profile.cpuPerRequest ?? 0) * lightLoadFactor(profile, ratePerSecond);

export const serviceOf = (profile: StandInProfile, supply: CpuSupply): Service => ({
  supply,
  concurrency: profile.concurrency ?? Infinity,
  cpuMs: profile.cpuPerRequest ?? 0,
  cpuSpread: profile.cpuSpread,
  dependencyMs: 0,
  latencyMs: profile.latency ?? 0,
  latencySpread: profile.latencySpread,
});

/**
 * Predicts how one warm pod with this profile serves a constant rate on new connections, if its dependencies take no
 * time.
 */
export function predict(profile: StandInProfile, conditions: Conditions): Prediction {
  const { ratePerSecond, cpuLimitMillis = 0, nodeCpuMillis = Infinity } = conditions;
  const { pods = 1, timeoutMs = 5000, requests = 20_000 } = conditions;
  const supply = supplyOf(profile, { limitMillis: cpuLimitMillis, availableMillis: nodeCpuMillis });
  const service = { ...serviceOf(profile, supply), cpuMs: cpuMsAt(profile, ratePerSecond) };
  const capacity = capacityOf(service);
  const utilization = ratePerSecond / capacity;
  const forRequests = Math.min(
    Math.min(ratePerSecond, capacity) * service.cpuMs,
    1000 * sustainedCores(supply),
  );
  const cpuMillis = Math.min((profile.idleCpu ?? 0) + forRequests, cpuLimitMillis || Infinity, nodeCpuMillis);
  if (utilization >= 1)
    return { cpuMillis, utilization, meanMs: timeoutMs, p50Ms: timeoutMs, p99Ms: timeoutMs, failedShare: 1 };

  // With no load, the latency is that of a lone request.
  const arrivals = { ratePerSecond: ratePerSecond || Math.min(1, capacity / 1000), regularity: 1 / pods };
  const { latency } = steadyState(service, arrivals, { requests, seed: 1 });
  const seenMs = (ms: number): number => Math.min(timeoutMs, ms + 2 * ROUND_TRIP_MS);
  return {
    cpuMillis,
    utilization,
    meanMs: latency.points.reduce((total, { ms, share }) => total + seenMs(ms) * share, 0),
    p50Ms: seenMs(latency.quantileMs(0.5)),
    p99Ms: seenMs(latency.quantileMs(0.99)),
    failedShare: latency.shareAbove(timeoutMs - 2 * ROUND_TRIP_MS),
  };
}

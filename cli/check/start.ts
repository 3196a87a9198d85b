// The first scenario: does it come up, and where does it take requests?
import type { SecondResult } from "#cluster/load-results";
import { diagnoseLive } from "#client/snapshot";
import type { Service } from "#kube/types";
import { causesText } from "../drill/judge/request-measures.ts";
import { waitUntil } from "../drill/run/waiting.ts";
import type { Rig } from "./rig.ts";
import { routesTo } from "./routes.ts";
import type { Candidate, Trial } from "./trial.ts";

/** An app with no readiness probe counts as ready before it listens. */
const LISTEN_LIMIT_MS = 30_000;
const REFUSING_SECONDS = 3;

const isClean = ({ sent, failed }: SecondResult): boolean => sent > 0 && failed === 0;
/** It answers, but not this request. */
const isRefusing = ({ sent, failed, failures }: SecondResult): boolean =>
  sent > 0 &&
  failed === sent &&
  failures.every(({ cause }) => ["status", "not-http", "reset"].includes(cause));

/** The last whole seconds of a load that ran until it had a clean one, or plainly never would. */
async function sample(rig: Rig, candidate: Candidate, route: string): Promise<SecondResult[]> {
  await rig.startLoad(candidate, route);
  const lane = rig.stage.timeline.loads.findLast(({ name }) => name === candidate.target);
  const latest = (): SecondResult[] => lane?.seconds.slice(1).slice(-REFUSING_SECONDS) ?? [];
  await waitUntil(
    () => latest().some(isClean) || latest().filter(isRefusing).length === REFUSING_SECONDS,
    { limitMs: LISTEN_LIMIT_MS },
    rig.stage,
  );
  const seconds = latest();
  await rig.stopLoad(candidate.target);
  return seconds;
}

/** Sets its route, or why it has none. Gives an obstacle if it fails requests before anything is done to it. */
export async function findRoute(
  rig: Rig,
  candidate: Candidate,
  services: readonly Service[],
): Promise<Trial["obstacle"]> {
  const found = routesTo(candidate.deployment, services);
  if ("unloaded" in found) return void (candidate.unloaded = found.unloaded);
  const refusals = [];
  for (const route of found.routes) {
    const seconds = await sample(rig, candidate, route);
    if (seconds.some(isClean)) return void (candidate.route = route);
    if (seconds.length === 0 || !seconds.every(isRefusing)) {
      candidate.route = route;
      const service = {
        kind: "Service",
        namespace: candidate.deployment.metadata.namespace,
        name: route.split(/[/:]/)[1] ?? "",
      };
      return {
        expected: `${route} serves ${rig.ratePerSecond} requests a second at rest`,
        observed: `in its last ${seconds.length} seconds: ${causesText(seconds)}`,
        diagnosis: await diagnoseLive(rig.stage, service),
      };
    }
    refusals.push(`${route} (${causesText(seconds)})`);
  }
  candidate.unloaded = `no GET succeeds on ${refusals.join(" or ")}`;
  return undefined;
}

import type { ProfileText } from "#cluster/stand-in-profile";
import { sum } from "#kit/collections";
import { outcomeOf, verdictOf } from "../drill/judge/judge.ts";
import { clusterMs } from "../drill/judge/pace.ts";
import { secondsOf } from "../drill/judge/request-measures.ts";
import type { Check, Outcome, RunRecord, Timeline } from "../drill/record.ts";
import { standInsOf } from "../drill/report/stand-ins.ts";
import { formatMs } from "../output/amounts.ts";
import { adviceFor } from "./advice.ts";
import { checksOf, findingsOf } from "./measures.ts";
import { SCENARIOS, type Advice, type Candidate, type Scenario, type Trial } from "./trial.ts";

export interface Result {
  readonly scenario: Scenario;
  readonly outcome: Outcome | "skipped";
  readonly node?: string;
  /** Why it is inconclusive, or was skipped. */
  readonly reason?: string;
  readonly checks: readonly (Pick<Check, "expected" | "observed" | "outcome"> & { readonly held: boolean })[];
  /** For what did not hold. In an inconclusive result the host may be to blame instead. */
  readonly advice: readonly Advice[];
  readonly notes: readonly string[];
}

export interface Score {
  readonly name: string;
  readonly namespace?: string;
  readonly source: string;
  readonly route?: string;
  /** Why it got no load, so that only its pods were judged. */
  readonly unloaded?: string;
  readonly results: readonly Result[];
}

export interface StandInUse {
  readonly image: string;
  readonly profile?: ProfileText;
  /** What was taken to be true of the app. */
  readonly assumed: readonly string[];
}

export interface Scorecard {
  readonly verdict: RunRecord["verdict"];
  readonly error?: string;
  readonly ratePerSecond: number;
  readonly deployments: readonly Score[];
  readonly standIns: readonly StandInUse[];
  readonly warnings: readonly string[];
}

function notesOn(trial: Trial, timeline: Timeline, passed: boolean): string[] {
  const { scenario, load, window, judgedFromMs, candidate } = trial;
  if (load === undefined || !passed) return [];
  if (judgedFromMs !== undefined) {
    const excused = { fromMs: window.fromMs, toMs: judgedFromMs };
    const seconds = secondsOf({ timeline, window: excused }, load);
    const [failed, sent] = [sum(seconds, (each) => each.failed), sum(seconds, (each) => each.sent)];
    const until = scenario === "node-loss" ? "until the loss was noticed" : "after the kill";
    const time = formatMs(Math.round(clusterMs(timeline, excused) / 1000) * 1000);
    return failed > 0
      ? [
          `${failed} of ${sent} requests failed in the ${time} ${until}. Only a client's retries hide those, so they are not judged.`,
        ]
      : [];
  }
  const hasHook = candidate.deployment.spec.template.spec?.containers.some(
    ({ lifecycle }) => lifecycle?.preStop,
  );
  return !hasHook && (scenario === "drain" || scenario === "rollout")
    ? ["It has no preStop hook. Unless the app serves on after SIGTERM, a higher --rate will find failures."]
    : [];
}

function resultOf(trial: Trial, record: RunRecord): Result {
  const { timeline, doubts } = record;
  const { scenario, node, skipped } = trial;
  if (skipped !== undefined)
    return { scenario, outcome: "skipped", reason: skipped, checks: [], advice: [], notes: [] };
  const findings = findingsOf(trial, timeline);
  const checks = checksOf(trial, timeline);
  const outcome = verdictOf(checks, doubts);
  const broken = findings.filter(({ holds }) => !holds);
  return {
    scenario,
    outcome,
    node,
    reason: outcome === "inconclusive" ? (doubts[0] ?? checks.find(({ doubt }) => doubt)?.doubt) : undefined,
    checks: checks.map((check, index) => ({
      held: findings[index]?.holds === true,
      expected: check.expected,
      observed: check.observed,
      outcome: outcomeOf(check, record),
    })),
    advice:
      broken.length > 0
        ? adviceFor(
            trial,
            timeline,
            broken.some(({ ofRequests }) => ofRequests),
          )
        : [],
    notes: notesOn(trial, timeline, broken.length === 0),
  };
}

const ON_SIGTERM: Readonly<Record<string, string>> = {
  drain: "stops listening and finishes its requests",
  exit: "exits, dropping its requests",
  ignore: "serves on",
};

function assumptionsOf(profile: ProfileText): string[] {
  const { startup, cpuPerRequest, latency, memory, onSigterm = "drain", shutdownDelay } = profile;
  const calls = profile.requestNeeds ?? profile.readinessNeeds ?? profile.livenessNeeds;
  return [
    startup ? `starts in ${startup}` : "starts at once",
    `spends ${cpuPerRequest ? `${cpuPerRequest} of` : "next to no"} CPU on a request${latency ? ` and waits ${latency}` : ""}`,
    `holds ${memory ?? "next to no"} ${memory ? "of " : ""}memory`,
    calls ? `calls ${calls}` : "calls no other service",
    `${shutdownDelay ? `${shutdownDelay} after` : "at"} SIGTERM ${ON_SIGTERM[onSigterm]}`,
  ];
}

function standInUses(timeline: Timeline): StandInUse[] {
  const uses = standInsOf(timeline).map(({ image, profile, hollow }) => ({
    image,
    profile,
    assumed: hollow
      ? ["is hollow: a script, and no process"]
      : profile
        ? assumptionsOf(profile)
        : ["ends by itself, as an init or Job container does"],
  }));
  return [...new Map(uses.map((use) => [JSON.stringify(use), use])).values()];
}

/** `record` is one that `judgedByTrials` gave. */
export function scorecardOf(
  record: RunRecord,
  candidates: readonly Candidate[],
  trials: readonly Trial[],
  ratePerSecond: number,
): Scorecard {
  const { verdict, timeline, error, warnings } = record;
  const deployments = candidates.map((candidate) => {
    const { deployment, source, route, unloaded } = candidate;
    const results = SCENARIOS.map((scenario) => {
      const trial = trials.find((each) => each.candidate === candidate && each.scenario === scenario);
      return resultOf(
        trial ?? { scenario, candidate, window: record, skipped: "the run ended first" },
        record,
      );
    });
    const { name, namespace } = deployment.metadata;
    return { name, namespace, source, route, unloaded, results };
  });
  return { verdict, error, ratePerSecond, deployments, standIns: standInUses(timeline), warnings };
}

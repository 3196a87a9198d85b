// The rows of what has no pods: each Service, and the HPAs and budgets that govern nothing.
import { selectsPods } from "#judge/advice/workloads";
import { podsBehind } from "#judge/dependencies";
import { idOf } from "#record/record";
import * as resources from "#kube/resources";
import type { Service } from "#kube/types";
import type { Environment } from "../analysis/environment.ts";
import { runsToCompletion } from "./jobs.ts";
import type { ScenarioRunner } from "../runner/scenario-runner.ts";
import { judgeEmptyService, judgeAutoscalerTarget, judgeBudgetSelector } from "../analysis/selectors.ts";
import { tryService } from "./service-ports.ts";
import {
  subjectOf,
  type ObjectResult,
  type Omission,
  type Subject,
  type WorkloadSubject,
} from "../model/scenario-run.ts";

export interface OtherObjects {
  readonly runner: ScenarioRunner;
  readonly environment: Environment;
  readonly candidates: readonly WorkloadSubject[];
  /** By id, the workloads that take no further part. */
  readonly omitted: Map<string, Omission>;
}

const isOneOf = (services: readonly Service[], id: string): boolean =>
  services.some(({ metadata }) => idOf("Service", metadata) === id);

async function judgeService(
  { runner, environment, omitted }: OtherObjects,
  subject: Subject,
): Promise<ObjectResult> {
  const service = await runner.context.api.get(resources.services, subject);
  if (!selectsPods(service)) return { skipped: "it has no selector, so it leads outside the manifests" };
  // A selector may use a label that only a controller adds, such as a StatefulSet pod's name.
  const owners = new Set(
    podsBehind(runner.context.timeline, subject.id).map(({ workload, id }) => workload ?? id),
  );
  const workloads = [...runner.workloads.values()].filter(
    ({ id, services }) => owners.has(id) || isOneOf(services, subject.id),
  );
  if (workloads.length === 0) return judgeEmptyService(environment, service, subject.target);
  const [first, ...more] = workloads.filter(
    (workload) => !omitted.has(workload.id) && !runsToCompletion(workload),
  );
  if (first) return { workloads, ...(await tryService(runner, environment, service, [first, ...more])) };
  const untested = workloads.find(({ id }) => omitted.get(id)?.untested);
  return untested
    ? { workloads, untested: "its pods are untested" }
    : { workloads, skipped: "none of its pods is up" };
}

/** Undefined for an object that has no row. */
async function judge(others: OtherObjects, subject: Subject): Promise<ObjectResult | undefined> {
  const {
    runner: {
      context: { api },
    },
    environment,
  } = others;
  switch (subject.kind) {
    case "Service":
      return judgeService(others, subject);
    case "HorizontalPodAutoscaler":
      return judgeAutoscalerTarget(
        environment,
        await api.get(resources.horizontalPodAutoscalers, subject),
        subject.target,
      );
    case "PodDisruptionBudget":
      return judgeBudgetSelector(
        environment,
        await api.get(resources.podDisruptionBudgets, subject),
        subject.target,
      );
    default:
      return undefined;
  }
}

/** Load through a Service that leads nowhere would only show the same again, so its workloads get none that way. */
function avoid(
  service: Subject,
  candidate: WorkloadSubject,
  reason: string,
  { omitted }: OtherObjects,
): void {
  const services = candidate.workload.services.filter((each) => !isOneOf([each], service.id));
  if (services.length > 0) return void (candidate.workload = { ...candidate.workload, services });
  candidate.traffic = { type: "unloaded", reason };
  if (!omitted.has(candidate.id)) omitted.set(candidate.id, { untested: reason });
}

/** Concludes a scenarioRun for each, and gives their subjects. With `--only`, that is those of the chosen workloads. */
export async function judgeOtherObjects(others: OtherObjects): Promise<Subject[]> {
  const { runner, candidates } = others;
  const fromMs = runner.nowMs;
  const subjects = runner.plan.manifests.map((manifest) => subjectOf(manifest, runner.context.names));
  const results = await Promise.all(subjects.map((subject) => judge(others, subject)));
  return subjects.filter((subject, at) => {
    if (!results[at]) return false;
    const { workloads = [], ...result } = results[at];
    const own = candidates.filter(({ id }) => workloads.some((workload) => workload.id === id));
    if (runner.plan.isPartial && own.length === 0) return false;
    runner.record({ scenario: "start", subject, window: { fromMs, toMs: runner.nowMs }, ...result });
    if (subject.kind !== "Service") return true;
    // The first assertion is its selector, and the others its ports.
    const { assertions = [], untested } = result;
    const reason = assertions.some(({ holds }) => !holds)
      ? "its Service fails; mend that first"
      : assertions.length < 2 && untested;
    if (reason) for (const candidate of own) avoid(subject, candidate, reason, others);
    return true;
  });
}

// The rows of what has no pods: each Service, and the HPAs and budgets that govern nothing.
import { selectsPods, type Workload } from "#judge/advice/workloads";
import { podsBehind } from "#judge/dependencies";
import { idOf } from "#record/record";
import * as resources from "#kube/resources";
import type { Service } from "#kube/types";
import type { Environment } from "./environment.ts";
import { runsToCompletion } from "./jobs.ts";
import type { Rig } from "./rig.ts";
import { emptySelectionOf, strayAutoscaler, strayBudget } from "./selectors.ts";
import { tryService } from "./service-ports.ts";
import { subjectOf, type Candidate, type Omission, type Subject, type Trial } from "./trial.ts";

export interface ObjectResult extends Pick<Trial, "attempts" | "skipped" | "untested"> {
  /** The workloads that it governs, or else the one that it was likeliest meant for. */
  readonly workloads?: readonly Workload[];
}

export interface OtherObjects {
  readonly rig: Rig;
  readonly environment: Environment;
  readonly candidates: readonly Candidate[];
  /** By id, the workloads that take no further part. */
  readonly dropouts: Map<string, Omission>;
}

const isOneOf = (services: readonly Service[], id: string): boolean =>
  services.some(({ metadata }) => idOf("Service", metadata) === id);

async function judgeService(
  { rig, environment, dropouts }: OtherObjects,
  subject: Subject,
): Promise<ObjectResult> {
  const service = await rig.stage.api.get(resources.services, subject);
  if (!selectsPods(service)) return { skipped: "it has no selector, so it leads outside the manifests" };
  // A selector may use a label that only a controller adds, such as a StatefulSet pod's name.
  const owners = new Set(
    podsBehind(rig.stage.timeline, subject.id).map(({ workload, id }) => workload ?? id),
  );
  const workloads = [...rig.workloads.values()].filter(
    ({ id, services }) => owners.has(id) || isOneOf(services, subject.id),
  );
  if (workloads.length === 0) return emptySelectionOf(environment, service, subject.target);
  const [first, ...more] = workloads.filter(
    (workload) => !dropouts.has(workload.id) && !runsToCompletion(workload),
  );
  if (first) return { workloads, ...(await tryService(rig, environment, service, [first, ...more])) };
  const untested = workloads.find(({ id }) => dropouts.get(id)?.untested);
  return untested
    ? { workloads, untested: "its pods are untested" }
    : { workloads, skipped: "none of its pods is up" };
}

/** Undefined for an object that has no row. */
async function judge(others: OtherObjects, subject: Subject): Promise<ObjectResult | undefined> {
  const {
    rig: {
      stage: { api },
    },
    environment,
  } = others;
  switch (subject.kind) {
    case "Service":
      return judgeService(others, subject);
    case "HorizontalPodAutoscaler":
      return strayAutoscaler(
        environment,
        await api.get(resources.horizontalPodAutoscalers, subject),
        subject.target,
      );
    case "PodDisruptionBudget":
      return strayBudget(environment, await api.get(resources.podDisruptionBudgets, subject), subject.target);
    default:
      return undefined;
  }
}

/** Load through a Service that leads nowhere would only show the same again, so its workloads get none that way. */
function avoid(service: Subject, candidate: Candidate, reason: string, { dropouts }: OtherObjects): void {
  const services = candidate.workload.services.filter((each) => !isOneOf([each], service.id));
  if (services.length > 0) return void (candidate.workload = { ...candidate.workload, services });
  candidate.traffic = { type: "unloaded", reason };
  if (!dropouts.has(candidate.id)) dropouts.set(candidate.id, { untested: reason });
}

/** Concludes a trial for each, and gives their subjects. With `--only`, that is those of the chosen workloads. */
export async function judgeOtherObjects(others: OtherObjects): Promise<Subject[]> {
  const { rig, candidates } = others;
  const fromMs = rig.nowMs;
  const subjects = rig.plan.manifests.map((manifest) => subjectOf(manifest, rig.stage.names));
  const results = await Promise.all(subjects.map((subject) => judge(others, subject)));
  return subjects.filter((subject, at) => {
    if (!results[at]) return false;
    const { workloads = [], ...result } = results[at];
    const own = candidates.filter(({ id }) => workloads.some((workload) => workload.id === id));
    if (rig.plan.isPartial && own.length === 0) return false;
    rig.conclude({ scenario: "start", subject, window: { fromMs, toMs: rig.nowMs }, ...result });
    if (subject.kind !== "Service") return true;
    // The first attempt is its selector, and the others its ports.
    const { attempts = [], untested } = result;
    const reason = attempts.some(({ holds }) => !holds)
      ? "its Service fails; mend that first"
      : attempts.length < 2 && untested;
    if (reason) for (const candidate of own) avoid(subject, candidate, reason, others);
    return true;
  });
}

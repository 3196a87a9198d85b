// The spike scenario, which also checks that a workload's HPA can read its metrics.
import { waitUntil } from "#drill/run/waiting";
import { containerWords, podSpecPatch, type Workload } from "#judge/advice/workloads";
import { findCondition } from "#kube/conditions";
import { longRunningContainers } from "#kube/pods";
import { horizontalPodAutoscalers } from "#kube/resources";
import type { Container, HorizontalPodAutoscaler } from "#kube/types";
import { idOf, type Advice } from "#record/record";
import {
  SPIKE_FACTOR,
  spikePhaseOf,
  type Assertion,
  type WorkloadSubject,
  type Omission,
  type ScenarioRun,
} from "../model/scenario-run.ts";
import { CommandLoad } from "../runner/command-load.ts";
import { hasFreeRequests } from "../runner/grouping.ts";
import type { ScenarioRunner } from "../runner/scenario-runner.ts";
import { AUTOSCALER_SPEED } from "../start/steady-state.ts";
import type { Disruption } from "./disruption.ts";

const SPIKE_MS = 8000;
/** How long to wait for usage, which reaches an HPA a metrics period or two after a pod is ready. */
const METRICS_TIMEOUT_MS = 180_000;
const FIRST_REQUESTS: Readonly<Record<string, string>> = { cpu: "100m", memory: "128Mi" };
const NO_USAGE_YET = /no metrics returned from resource|did not receive metrics|no pods returned/;

/** Advice for an HPA that cannot act because of its manifests. Undefined if the errors have another cause. */
export function unusableMetricsAdvice(workload: Workload, errors: readonly string[]): Advice | undefined {
  const { target: of, podSpec, scaledObject } = workload;
  const errorOf = (pattern: RegExp): string | undefined => errors.find((error) => pattern.test(error));
  const [lacking, resource = ""] = /missing request for (\w+).*/.exec(errorOf(/missing request/) ?? "") ?? [];
  if (lacking) {
    const bare = longRunningContainers(podSpec).filter(
      ({ resources }) => !(resources?.requests?.[resource] ?? resources?.limits?.[resource]),
    );
    const part = (list: readonly Container[] = []): object[] | undefined => {
      const parts = list
        .filter((each) => bare.includes(each))
        .map(({ name }) => ({ name, resources: { requests: { [resource]: FIRST_REQUESTS[resource] } } }));
      return parts.length > 0 ? parts : undefined;
    };
    return {
      of,
      because: `Its HPA is blind, as ${bare.map(({ name }) => containerWords(workload, name)).join(" and ")} has no ${resource} request`,
      evidence: [lacking],
      setting: `resources.requests.${resource}`,
      change: `Set it on every container, or ${scaledObject ? "give its trigger the containerName" : "scale on a ContainerResource metric"} of the main one.`,
      patches: [
        podSpecPatch(workload, {
          containers: part(podSpec.containers),
          initContainers: part(podSpec.initContainers),
        }),
      ],
    };
  }
  const ambiguous = errorOf(/multiple HPAs/);
  const absent = errorOf(/not present in metrics/);
  if (ambiguous) {
    const because = "Two HPAs claim its pods, so neither acts";
    return {
      of,
      because,
      evidence: [ambiguous],
      setting: "HorizontalPodAutoscaler",
      change: scaledObject
        ? "Keep only the ScaledObject, with a trigger for each metric."
        : "Keep one HPA, with all the metrics.",
    };
  }
  const name = /container (\S+) not present/.exec(absent ?? "")?.[1];
  if (!absent || longRunningContainers(podSpec).some((container) => container.name === name))
    return undefined;
  const because = "Its HPA is blind, as it reads a container that the pods do not have";
  return {
    of,
    because,
    evidence: [absent],
    setting: scaledObject ? "containerName" : "containerResource.container",
    change: "Name one of the pod's containers.",
  };
}

async function judgeAutoscaler(
  runner: ScenarioRunner,
  { workload, target }: WorkloadSubject,
): Promise<Pick<ScenarioRun, "assertions" | "notes" | "untested">> {
  const { autoscaler } = workload;
  if (!autoscaler) return {};
  const { api, timeline } = runner.context;
  const { name, namespace } = autoscaler.metadata;
  let errors: string[] = [];
  const errorsOf = ({ status }: HorizontalPodAutoscaler): string[] => {
    const active = findCondition(status.conditions, "ScalingActive");
    const pass = timeline.decisions.findLast((each) => each.name === name && each.namespace === namespace);
    const ofMetrics = pass?.metrics?.flatMap((metric) => ("error" in metric ? metric.error : [])) ?? [];
    // With no record of its passes, a metric that failed while another worked shows only as an empty entry.
    if (!pass && status.currentMetrics?.some(({ type }) => !type)) {
      const about = idOf("HorizontalPodAutoscaler", { namespace, name });
      const failure = timeline.events.findLast((event) => event.about === about && event.type === "Warning");
      ofMetrics.push(failure?.message ?? "it did not receive metrics");
    }
    return active?.status === "True"
      ? ofMetrics
      : [...ofMetrics, active?.message ?? "it did not receive metrics"];
  };
  const isDecided = async (): Promise<boolean> => {
    errors = errorsOf(await api.get(horizontalPodAutoscalers, { name, namespace }));
    return (
      unusableMetricsAdvice(workload, errors) !== undefined ||
      !errors.some((error) => NO_USAGE_YET.test(error))
    );
  };
  await waitUntil(isDecided, { limitMs: METRICS_TIMEOUT_MS, speed: AUTOSCALER_SPEED }, runner.context);
  const expected = `the HPA of ${target} can read its metrics`;
  const advice = unusableMetricsAdvice(workload, errors);
  const assertion = (observed: string, more: Partial<Assertion>): Assertion[] => [
    { expected, observed, holds: true, ...more },
  ];
  if (advice)
    return { assertions: assertion(advice.evidence?.[0] ?? "", { holds: false, advice: [advice] }) };
  if (errors.length === 0) return { assertions: assertion("it can", {}) };
  const readsOnlyUsage = (autoscaler.spec.metrics ?? []).every(({ type }) => /Resource$/.test(type));
  if (readsOnlyUsage) return { untested: `its HPA got no usage: ${errors[0]}` };
  // The start has already noted which of KEDA's triggers were not tried.
  if (workload.scaledObject) return {};
  // A custom or external metric has no value here unless someone serves one, which is no fault of the manifest.
  return {
    notes: [
      "Its HPA reads a metric that nothing serves here, so whether it scales on that one was not tried.",
    ],
  };
}

/** Why the workload is sent no spike, if it is not. */
function omissionOf(runner: ScenarioRunner, subject: WorkloadSubject): Omission | undefined {
  const { traffic } = subject;
  if (traffic.type === "none") return { skipped: "it serves no requests" };
  if (traffic.type === "unloaded") return { untested: traffic.reason };
  if (hasFreeRequests(runner.context.timeline, subject))
    return { skipped: "the stand-in's requests cost nothing, so no rate would strain it" };
  if (traffic.type === "command") return undefined;
  if (traffic.isRedirected)
    return {
      untested:
        "it answers only with a redirect, and that does none of its work; name a path that does with --path",
    };
  if (!traffic.isProbePath) return undefined;
  if (traffic.request?.protocol === "grpc")
    return {
      untested:
        "a health check does none of its work; name a method that does with --path, or use --load-command",
    };
  return {
    untested:
      "only the path of its probe answers, and that does none of its work; name a path that does with --path",
  };
}

async function sendSpike(runner: ScenarioRunner, subject: WorkloadSubject): Promise<ScenarioRun> {
  await runner.stopLoadsExcept([]);
  const ofAutoscaler = await judgeAutoscaler(runner, subject);
  const omission = omissionOf(runner, subject);
  if (omission) {
    const window = { fromMs: runner.nowMs, toMs: runner.nowMs };
    return { scenario: "spike", subject, window, ...omission, ...ofAutoscaler };
  }
  const fromMs = await runner.beginPhase(spikePhaseOf(subject.target));
  await runner.load(subject, runner.plan.ratePerSecond * SPIKE_FACTOR);
  const commands = new CommandLoad([subject], runner.context, { copies: SPIKE_FACTOR });
  await runner.runStep({ type: "wait", forMs: SPIKE_MS });
  const ofCommand = await commands.finish();
  await runner.stopLoadsExcept([]);
  return {
    scenario: "spike",
    subject,
    window: { fromMs, toMs: await runner.endPhase() },
    isMeasured: true,
    ...ofAutoscaler,
    assertions: [...(ofAutoscaler.assertions ?? []), ...ofCommand(subject)],
  };
}

/** Sends a spike to one workload at a time, as each needs the host's CPU. */
export const spike: Disruption = {
  scenario: "spike",
  omissionOf: (runner, subject) => (subject.workload.autoscaler ? undefined : omissionOf(runner, subject)),
  nextRound: (_, pending) => ({ affected: pending.slice(0, 1) }),
  run: (runner, { subjects }) => Promise.all(subjects.map((subject) => sendSpike(runner, subject))),
};

// Adds what `why` finds to the page's own view of health: policies, ports, routes, autoscalers, quotas and claims.
import { diagnose, diagnoseAll, DIAGNOSED_KINDS } from "#diagnosis/diagnose";
import type { Cause, Diagnosis, Finding } from "#diagnosis/finding";
import type { Snapshot } from "#diagnosis/snapshot";
import { keyOfObject, objectKey, type NamedObject } from "../keys.ts";
import type { Health } from "../protocol.ts";
import { bySeverity, isProblem } from "../tones.ts";

/** Each of these costs a diagnosis of its own. */
const MAX_OPERATED_WORKLOADS = 50;

/** The page knows these sooner by itself, and shows each once, where it belongs. */
const KNOWN_CAUSES: readonly Cause[] = [
  "traffic-fault",
  "hang",
  "injected-fault",
  "lost-node",
  "node-shutdown",
  "no-ready-endpoint",
  "suspended",
];

/** The warnings that mean that something does not work as its author meant. The others are remarks. */
const HARMFUL_WARNINGS: readonly Cause[] = [
  "create-refused",
  "descheduler-loop",
  "hpa-blind",
  "keda-paused",
  "policy-may-block",
  "rbac",
  "throttled",
  "trigger-failed",
  "webhook",
  "wrong-port",
];

const WORKLOAD_KINDS = ["Deployment", "StatefulSet", "DaemonSet"];

/** The worst finding on an object. */
export interface Concern {
  readonly tone: "bad" | "warn";
  readonly summary: string;
}

function counts({ cause, severity, path }: Finding, kind: string): boolean {
  if (KNOWN_CAUSES.includes(cause) || path[0]?.startsWith("component/")) return false;
  // A Service's endpoints say what its pods' troubles mean for it, and it may be right to have none for now.
  const isOfEndpoints = cause === "selects-nothing" || path.some((step) => step.startsWith("pod/"));
  if (cause === "selects-nothing" && severity === "warning") return WORKLOAD_KINDS.includes(kind);
  if (isOfEndpoints && ["Service", "Ingress", "HTTPRoute", "Gateway"].includes(kind)) return false;
  return severity === "stuck" || (severity === "warning" && HARMFUL_WARNINGS.includes(cause));
}

function entriesOf({ subject, namespace, findings }: Diagnosis): [string, Concern][] {
  const [word, name] = subject.split("/");
  const kind = DIAGNOSED_KINDS.find((each) => each.toLowerCase() === word) ?? "";
  const finding = findings.find((each) => counts(each, kind));
  if (!finding) return [];
  const tone = finding.severity === "stuck" ? "bad" : "warn";
  return [[objectKey(kind, namespace, name), { tone, summary: finding.summary }]];
}

/** The concerns by their objects' keys. `operated` are the workloads that an operator owns, which `diagnoseAll` skips. */
export function concernsIn(snapshot: Snapshot, operated: readonly NamedObject[]): Map<string, Concern> {
  const others = operated.slice(0, MAX_OPERATED_WORKLOADS).flatMap((each) => diagnose(snapshot, each) ?? []);
  const concerns = new Map([...diagnoseAll(snapshot), ...others].flatMap(entriesOf));
  // An autoscaler's trouble is also its workload's, where it is shown.
  const scalers = [...(snapshot.autoscalers ?? []), ...(snapshot.scaledObjects ?? [])];
  for (const { kind, metadata, spec } of scalers) {
    const { namespace = "", name } = metadata;
    const target = {
      namespace,
      name: spec.scaleTargetRef.name,
      kind: spec.scaleTargetRef.kind || "Deployment",
    };
    if (concerns.has(keyOfObject(target))) concerns.delete(objectKey(kind, namespace, name));
  }
  return concerns;
}

export function withConcern(health: Health, concern: Concern | undefined): Health {
  if (!concern || bySeverity(health.tone, concern.tone) < 0) return health;
  // An object that looks fine by itself leads with what is wrong.
  if (!isProblem(health)) return { tone: concern.tone, text: concern.summary, cause: health.text };
  return { ...health, tone: concern.tone, cause: health.cause ?? concern.summary };
}

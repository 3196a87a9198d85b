// Judges Ingresses, Gateways, HTTPRoutes and NetworkPolicies by what `why` finds in them.
import { diagnose } from "#diagnosis/diagnose";
import { asClause, isStuck, type Cause, type Finding } from "#diagnosis/finding";
import type { Snapshot } from "#diagnosis/snapshot";
import { gatewayKeyOf } from "#ingress/gateway-rules";
import { isSameObject } from "#ingress/routing";
import { nearMissOf } from "#input/near-miss";
import { adviceOf } from "#judge/advice/diagnosed";
import { keyOf } from "#kube/meta";
import type { Assertion, ObjectResult, Subject } from "../model/scenario-run.ts";
import { ADDED_CLASS } from "./added-gateways.ts";

export const NETWORK_KINDS = ["Ingress", "Gateway", "HTTPRoute", "NetworkPolicy"];

const DEFECTS: readonly Cause[] = ["bad-route", "policy-blocked"];
const REMARKS: readonly Cause[] = ["route-note", "policy-note", "bad-route"];

export const failureOf = (
  subject: Pick<Subject, "target">,
  expected: string,
  findings: readonly Finding[],
): Assertion => ({
  expected,
  observed: findings.map(asClause).join("; "),
  holds: false,
  advice: findings.map((finding) => adviceOf(subject.target, finding)),
});

/** Whether a finding is on an object that is missing, and whose name is nearly that of one in the manifests. */
function isMisspelling(
  { cause, path: [step = ""] }: Finding,
  { network }: Snapshot,
  namespace: string | undefined,
): boolean {
  const [kind, name = ""] = step.split("/");
  const others = (kind === "service" ? network?.services : network?.gateways) ?? [];
  const names = others
    .filter(({ metadata }) => metadata.namespace === namespace)
    .map(({ metadata }) => metadata.name);
  return (
    cause === "route-unknown" && name !== "" && !names.includes(name) && nearMissOf(name, names) !== undefined
  );
}

function usesAddedGateway({ network }: Snapshot, { kind, namespace, name }: Subject): boolean {
  const route = network?.httpRoutes.find((each) =>
    isSameObject(each, { kind, metadata: { namespace, name } }),
  );
  const added =
    network?.gateways.filter(({ spec }) => spec.gatewayClassName === ADDED_CLASS).map(keyOf) ?? [];
  return route?.spec.parentRefs?.some((parent) => added.includes(gatewayKeyOf(route, parent) ?? "")) ?? false;
}

export function judgeNetworkObject(snapshot: Snapshot, subject: Subject): ObjectResult {
  const { findings = [], standing = "" } = diagnose(snapshot, subject) ?? {};
  const isPolicy = subject.kind === "NetworkPolicy";
  const expected = isPolicy
    ? `${subject.target} blocks nothing that the manifests need`
    : `the rules of ${subject.target} lead to Services that it may reach`;
  const defects = findings.filter(
    (each) =>
      isStuck(each) && (DEFECTS.includes(each.cause) || isMisspelling(each, snapshot, subject.namespace)),
  );
  const notes = findings
    .filter((each) => !isStuck(each) && REMARKS.includes(each.cause))
    .map(({ summary }) => `${summary}.`);
  if (usesAddedGateway(snapshot, subject))
    notes.push(
      "Its Gateway is not in the manifests, so check added one that takes any route. Yours may not.",
    );
  if (defects.length > 0) return { assertions: [failureOf(subject, expected, defects)], notes };

  const doubt = findings.find(
    (each) =>
      ["policy-may-block", "policy-unenforced"].includes(each.cause) ||
      (each.cause === "route-unknown" && isStuck(each)),
  );
  if (doubt) {
    const help = doubt.cause === "route-unknown" ? [] : doubt.changes.slice(0, 1);
    return { untested: asClause(doubt), notes: [...notes, ...help] };
  }
  const empty = findings.find(({ cause }) => isPolicy && cause === "selects-nothing");
  return empty
    ? { untested: asClause(empty) }
    : { assertions: [{ expected, observed: standing, holds: true }], notes };
}

// A pod that RBAC refuses often stays Ready, and does nothing.
import { groupBy, sum } from "#base/collections";
import { isPodReady } from "#kube/pods";
import type { Pod } from "#kube/types";
import type { Refusal } from "#protocol/messages/api-access";
import { stuck, warning, type Finding } from "./finding.ts";
import type { SnapshotView } from "./snapshot-view.ts";

/** client-go tries again at least once a minute, so a pod that has been quiet for longer has given up asking. */
const STILL_ASKING_MS = 90_000;
const MAX_QUOTED = 3;
const MAX_RULES = 8;

const list = (values: readonly string[]): string =>
  `[${values.map((value) => JSON.stringify(value)).join(", ")}]`;

/** An informer lists first, so it is refused its watch only once it may list. */
const withWatch = (verbs: readonly string[]): string[] => [
  ...new Set(verbs.includes("list") ? [...verbs, "watch"] : verbs),
];

function changeFor(account: string, refusals: readonly [Refusal, ...Refusal[]]): string {
  const [{ target }] = refusals;
  const verbs = `verbs: ${list(withWatch(refusals.map(({ verb }) => verb)))}`;
  const rule =
    "path" in target
      ? `nonResourceURLs: ${list([target.path])}`
      : `apiGroups: ${list([target.group])}, resources: ${list([target.resource])}`;
  const where =
    "namespace" in target && target.namespace
      ? `a Role and RoleBinding in namespace ${target.namespace}`
      : "a ClusterRole and ClusterRoleBinding";
  return `Give ServiceAccount ${account} the rule { ${rule}, ${verbs} }, with ${where}.`;
}

export function rbacFindings(view: SnapshotView, pod: Pod): Finding[] {
  const refusals = view.snapshot.refusals?.filter(({ podUid }) => podUid === pod.metadata.uid) ?? [];
  if (refusals.length === 0) return [];
  const { namespace = "" } = pod.metadata;
  const { serviceAccountName: name = "default" } = pod.spec;
  const lastAtMs = Math.max(...refusals.map((refusal) => refusal.lastAtMs));
  // Many programs try once for a feature that they can do without.
  const keepsAsking = refusals.some(
    (refusal) => refusal.count > 1 && view.snapshot.nowMs - refusal.lastAtMs < STILL_ASKING_MS,
  );
  const byTarget = [...groupBy(refusals, ({ target }) => JSON.stringify(target)).values()];
  const requests = sum(refusals, ({ count }) => count);
  const hasCrashed =
    pod.status.phase === "Failed" ||
    (!isPodReady(pod) && pod.status.containerStatuses?.some(({ restartCount }) => restartCount > 0));
  return [
    (keepsAsking || hasCrashed ? stuck : warning)(
      "rbac",
      `RBAC ${keepsAsking || hasCrashed ? "refuses" : "refused"} the pod's requests as ServiceAccount ${name}`,
      [
        ...refusals.slice(0, MAX_QUOTED).map(({ message }) => message),
        `${requests === 1 ? "1 request was" : `${requests} requests were`} refused, the last ${view.age(new Date(lastAtMs).toISOString())} ago`,
      ],
      [
        ...byTarget.slice(0, MAX_RULES).map((same) => changeFor(`${namespace}/${name}`, same)),
        name === "default" && "If the pod should have an account of its own, set spec.serviceAccountName.",
      ],
    ),
  ];
}

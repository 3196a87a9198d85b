// Turns the supervisor's reports into rows and notices. It knows the state of processes, which Kubernetes learns later
// or never.
import { describeFault } from "#faults/request";
import { impactText, isInForce, rulesIn } from "#faults/rules";
import { remediesFor } from "#faults/verbs";
import { remedyOf } from "#faults/written-request";
import type { RunningLoadInit } from "#proto/load";
import type { ClusterStatus, ComponentStatusInit } from "#proto/supervisor";
import { agentOf, isElected, nodeOf, runtimeOf } from "#protocol/names/component-names";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";
import type { LoadRow, ComponentRow, FaultState, RuleRow } from "../protocol.ts";

export interface NodeProcesses extends FaultState {
  readonly zone: string;
}

/** The components that serve the page and apply faults. They are no part of the cluster that is rehearsed. */
const HIDDEN_COMPONENTS = ["supervisor", "relay", "dashboard"];

function faultStateOf({ state, impairments }: ComponentStatusInit = {}): FaultState {
  const problems = [...(state && state !== "running" ? [state] : []), ...(impairments ?? [])];
  return { problems, remedies: remediesFor(problems) };
}

/** A fault done to `hollow-nodes` shows on the nodes, and not on their process. Gives those that all of them have. */
function sharedByHollowNodes({ components, nodes }: ClusterStatus): string[] {
  const problemsByName = new Map(components.map((each) => [each.name, faultStateOf(each).problems]));
  const [first = [], ...others] = nodes.flatMap(({ name, hollow }) =>
    hollow ? [problemsByName.get(agentOf(name)) ?? []] : [],
  );
  return first.filter((problem) => others.every((problems) => problems.includes(problem)));
}

export function controlPlaneOf(status: ClusterStatus): ComponentRow[] {
  const { components } = status;
  return components.flatMap((component) => {
    const name = component.name ?? "";
    if (nodeOf(name) || HIDDEN_COMPONENTS.includes(name)) return [];
    const ifNotLeader = component.state === "running" ? "standby" : undefined;
    const role = component.leader ? "leader" : ifNotLeader;
    return {
      name,
      role: isElected(name) ? role : undefined,
      restarts: component.restarts ?? 0,
      ...faultStateOf(
        name === HOLLOW_HOST ? { ...component, impairments: sharedByHollowNodes(status) } : component,
      ),
    };
  });
}

export function nodeProcessesOf({ components, nodes }: ClusterStatus): Map<string, NodeProcesses> {
  const byName = new Map(components.map((component) => [component.name, component]));
  const nodeProcesses = nodes.map(({ name, zone, provisioning }): [string, NodeProcesses] => {
    const agent = faultStateOf(byName.get(agentOf(name)));
    const runtime = faultStateOf(byName.get(runtimeOf(name)));
    const problems = [
      ...(provisioning ? ["provisioning"] : []),
      ...agent.problems.map((problem) => (runtime.problems.includes(problem) ? problem : `agent ${problem}`)),
      ...runtime.problems.flatMap((problem) =>
        agent.problems.includes(problem) ? [] : `runtime ${problem}`,
      ),
    ];
    return [
      name ?? "",
      { zone: zone ?? "", problems, remedies: [...new Set([...agent.remedies, ...runtime.remedies])] },
    ];
  });
  return new Map(nodeProcesses);
}

export const loadRow = (load: RunningLoadInit): LoadRow => ({
  id: load.id ?? "",
  namespace: load.namespace ?? "",
  target: `${load.entry || `svc/${load.service}`}${load.port ? `:${load.port}` : ""}${load.path ?? ""}`,
  secondsLeft: Math.max(0, Math.round(((load.durationMs ?? 0) - (load.elapsedMs ?? 0)) / 1000)),
  sent: load.sent ?? 0,
  failed: load.failed ?? 0,
});

export const ruleRows = (status: ClusterStatus): RuleRow[] =>
  rulesIn(status)
    .filter(isInForce)
    .map((rule) => ({
      id: rule.id,
      text: describeFault(rule),
      impact: impactText(rule),
      remedy: { type: "fault", ...remedyOf(rule) },
    }));

export interface Notices {
  readonly texts: readonly string[];
  readonly stale: boolean;
}

export interface NoticeInput {
  /** Whether the API server's last answer to `/readyz` was a success. */
  readonly isApiReady: boolean;
  /** Whether every kind has been read once. */
  readonly isListed: boolean;
  readonly isHostBusy: boolean;
}

/** The notices that say which parts of the page cannot be trusted. */
export function noticesFor(
  controlPlane: readonly ComponentRow[],
  { isApiReady, isListed, isHostBusy }: NoticeInput,
): Notices {
  const problemOf = (name: string): string | undefined =>
    controlPlane.find((each) => each.name === name)?.problems[0];
  const [api, store, bus] = ["api-server", "etcd-store", "nats"].map(problemOf);
  const staleParts = isListed
    ? "Pods, workloads and node conditions are stale. Processes, usage and load are live."
    : "Pods, workloads and node conditions have not been read. Processes, usage and load are live.";
  const texts: string[] = [];
  if (api) texts.push(`The API server is ${api}. ${staleParts}`);
  if (store) texts.push(`The store is ${store}, so no status can be written. ${staleParts}`);
  if (!api && !store && !isApiReady)
    texts.push(`The API server does not answer, or cannot reach its store. ${staleParts}`);
  if (!api && !store && isApiReady && !isListed)
    texts.push("Reading the cluster's objects. Some are not shown yet.");
  const stale = texts.length > 0;
  if (bus) {
    texts.push(`The bus is ${bus}. Components poll for changes, and the usage that the HPA sees is stale.`);
  }
  if (
    !controlPlane.some(
      ({ name, role, problems }) =>
        name.startsWith("controllers/") && role === "leader" && !problems.includes("paused"),
    )
  ) {
    texts.push("No controller is running. Workloads' status is stale, and a lost node will go unnoticed.");
  }
  if (isHostBusy) {
    texts.push(
      "Pods are waiting for this machine's CPUs. Slow requests and failed probes may be caused by that.",
    );
  }
  return { texts, stale };
}

// Turns the supervisor's reports into rows and notices. It knows the state of processes, which Kubernetes learns later
// or never.
import { describeFault } from "#faults/request";
import { impactText, isInForce, rulesIn } from "#faults/rules";
import { outageCausedBy, remediesFor } from "#faults/verbs";
import { remedyOf } from "#faults/written-request";
import type { ClusterStatus, ComponentStatusInit } from "#proto/supervisor";
import { agentOf, isElected, nodeOf, runtimeOf } from "#protocol/names/component-names";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";
import type { ComponentRow, FaultState, Health, Overview, RuleRow } from "../protocol.ts";

export interface NodeProcesses extends FaultState {
  readonly zone: string;
}

/** The components that serve the page and apply faults. They are no part of the cluster that is rehearsed. */
const HIDDEN_COMPONENTS = ["supervisor", "relay", "dashboard"];

/** Whether a problem keeps a process from working at all, unlike a delay or a loss of messages. */
export const isOutage = (problem: string): boolean => !/\b(delay|drop|shutting-down)\b/.test(problem);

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

function componentHealth({ role, problems }: Pick<ComponentRow, "role" | "problems">): Health {
  const text = [...(role ? [role] : []), ...problems].join(", ") || "running";
  if (problems.length === 0) return { tone: role === "standby" ? "idle" : "good", text };
  if (problems.every((problem) => problem === "starting")) return { tone: "busy", text };
  return { tone: problems.some(isOutage) ? "bad" : "warn", text };
}

export function controlPlaneOf(status: ClusterStatus): ComponentRow[] {
  const { components } = status;
  return components.flatMap((component) => {
    const name = component.name ?? "";
    // An idle component is one that nothing needs, such as the Ingress controller with no Ingress.
    if (nodeOf(name) || HIDDEN_COMPONENTS.includes(name) || component.state === "idle") return [];
    const ifNotLeader = component.state === "running" ? "standby" : undefined;
    const role = component.leader ? "leader" : ifNotLeader;
    const row = {
      name,
      role: isElected(name) ? role : undefined,
      restarts: component.restarts ?? 0,
      ...faultStateOf(
        name === HOLLOW_HOST ? { ...component, impairments: sharedByHollowNodes(status) } : component,
      ),
    } as const;
    return { ...row, health: componentHealth(row) };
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

export const ruleRows = (status: ClusterStatus): RuleRow[] =>
  rulesIn(status)
    .filter(isInForce)
    .map((rule) => ({
      id: rule.id,
      text: describeFault(rule),
      health: { tone: outageCausedBy(rule.verb) ? "bad" : "warn", text: `Has struck ${impactText(rule)}` },
      remedy: { type: "fault", ...remedyOf(rule) },
    }));

export interface Notices {
  readonly texts: readonly string[];
  readonly objects: Overview["objects"];
}

export interface NoticeInput {
  /** Whether the API server's last answer to `/readyz` was a success. */
  readonly isApiReady: boolean;
  /** Whether every kind has been read once. */
  readonly isListed: boolean;
  readonly isHostBusy: boolean;
  /** The cluster's folder, if its disk is full. */
  readonly fullFolder?: string;
}

/** The notices that say which parts of the page cannot be trusted. */
export function noticesFor(
  controlPlane: readonly ComponentRow[],
  { isApiReady, isListed, isHostBusy, fullFolder }: NoticeInput,
): Notices {
  const outageOf = (name: string): string | undefined =>
    controlPlane.find((each) => each.name === name)?.problems.find(isOutage);
  const [api, store, bus] = ["api-server", "etcd-store", "nats"].map(outageOf);
  const staleParts = isListed
    ? "Pods, workloads, Services and node conditions are shown as they last were. Processes, usage and load are live."
    : "Pods, workloads, Services and node conditions are not known. Processes, usage and load are live.";
  const texts: string[] = [];
  if (api) texts.push(`The API server is ${api}. ${staleParts}`);
  if (store) texts.push(`The store is ${store}, so no status can be written. ${staleParts}`);
  if (!api && !store && !isApiReady)
    texts.push(`The API server does not answer, or cannot reach its store. ${staleParts}`);
  const whenListed = texts.length > 0 ? "stale" : "current";
  if (fullFolder) texts.push(`The disk that holds ${fullFolder} is full, so no object can change.`);
  if (bus) {
    texts.push(`The bus is ${bus}. Components poll for changes, and the usage that the HPA sees is stale.`);
  }
  if (
    !controlPlane.some(
      ({ name, role, problems }) =>
        name.startsWith("controllers/") && role === "leader" && !problems.some(isOutage),
    )
  ) {
    texts.push("No controller is running. Workloads' status is stale, and a lost node will go unnoticed.");
  }
  if (isHostBusy) {
    texts.push(
      "Pods are waiting for this machine's CPUs. Slow requests and failed probes may be caused by that.",
    );
  }
  return { texts, objects: isListed ? whenListed : "unread" };
}

// What the supervisor knows for a fact, which Kubernetes learns later or never.
import { remediesFor } from "#faults/verbs";
import type { ClusterStatus, ComponentStatusInit } from "#proto/supervisor";
import { agentOf, isElected, nodeOf, runtimeOf } from "#protocol/names/component-names";
import type { ComponentRow, Harm } from "../protocol.ts";

export interface Machine extends Harm {
  readonly zone: string;
}

/** They carry the page and the faults, and are no part of what is rehearsed. */
const PLUMBING = ["supervisor", "relay", "dashboard"];

function harmOf({ state, impairments }: ComponentStatusInit = {}): Harm {
  const troubles = [...(state && state !== "running" ? [state] : []), ...(impairments ?? [])];
  return { troubles, remedies: remediesFor(troubles) };
}

export function controlPlaneOf({ components }: ClusterStatus): ComponentRow[] {
  return components.flatMap((component) => {
    const name = component.name ?? "";
    if (nodeOf(name) || PLUMBING.includes(name)) return [];
    const standing = component.state === "running" ? "standby" : undefined;
    const role = component.leader ? "leader" : standing;
    return {
      name,
      role: isElected(name) ? role : undefined,
      restarts: component.restarts ?? 0,
      ...harmOf(component),
    };
  });
}

export function machinesOf({ components, nodes }: ClusterStatus): Map<string, Machine> {
  const byName = new Map(components.map((component) => [component.name, component]));
  const machines = nodes.map(({ name, zone, provisioning }): [string, Machine] => {
    const agent = harmOf(byName.get(agentOf(name)));
    const runtime = harmOf(byName.get(runtimeOf(name)));
    const troubles = [
      ...(provisioning ? ["provisioning"] : []),
      ...agent.troubles.map((trouble) => (runtime.troubles.includes(trouble) ? trouble : `agent ${trouble}`)),
      ...runtime.troubles.flatMap((trouble) =>
        agent.troubles.includes(trouble) ? [] : `runtime ${trouble}`,
      ),
    ];
    return [
      name ?? "",
      { zone: zone ?? "", troubles, remedies: [...new Set([...agent.remedies, ...runtime.remedies])] },
    ];
  });
  return new Map(machines);
}

export interface Doubts {
  readonly texts: readonly string[];
  readonly stale: boolean;
}

export interface Contact {
  /** The API server's last answer to `/readyz`. */
  readonly ready: boolean;
  /** Whether every kind has been read once. */
  readonly listed: boolean;
  readonly hostBusy: boolean;
}

/** Says what on the page cannot be trusted. */
export function doubtsAbout(
  controlPlane: readonly ComponentRow[],
  { ready, listed, hostBusy }: Contact,
): Doubts {
  const outageOf = (name: string): string | undefined =>
    controlPlane.find((each) => each.name === name)?.troubles[0];
  const [api, store, bus] = ["api-server", "etcd-store", "nats"].map(outageOf);
  const frozen = listed
    ? "Pods, workloads and node conditions are stale. Processes, usage and load are live."
    : "Pods, workloads and node conditions have not been read. Processes, usage and load are live.";
  const texts: string[] = [];
  if (api) texts.push(`The API server is ${api}. ${frozen}`);
  if (store) texts.push(`The store is ${store}, so no status can be written. ${frozen}`);
  if (!api && !store && !ready)
    texts.push(`The API server does not answer, or cannot reach its store. ${frozen}`);
  if (!api && !store && ready && !listed)
    texts.push("Reading the cluster's objects. Some are not shown yet.");
  const stale = texts.length > 0;
  if (bus) {
    texts.push(`The bus is ${bus}. Components poll for changes, and the usage that the HPA sees is stale.`);
  }
  if (
    !controlPlane.some(
      ({ name, role, troubles }) =>
        name.startsWith("controllers/") && role === "leader" && !troubles.includes("paused"),
    )
  ) {
    texts.push("No controller is at work. Workloads' status is stale, and a lost node will go unnoticed.");
  }
  if (hostBusy) {
    texts.push("Pods are waiting for this machine's CPUs. Slow requests and failed probes may be its doing.");
  }
  return { texts, stale };
}

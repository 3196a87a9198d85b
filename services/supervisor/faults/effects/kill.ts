import { realSeconds } from "#base/time";
import { FAULT_VERBS, isForNodesOnly, outageCausedBy } from "#faults/verbs";
import { agentOf, nodeOf } from "#protocol/names/component-names";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import { isOnAnyOf, type FaultEffect } from "./effect.ts";

const START_TIMEOUT = realSeconds(10);

/** Ends processes with SIGKILL and keeps them from being restarted. A node is powered off too. */
export const kill: FaultEffect = {
  // A node is on again as soon as either of its processes is started.
  isPerProcess: true,

  async apply({ nodes, processes }, { components, outages, machines, shutdowns }) {
    const isOnPoweredNode = isOnAnyOf(nodes.filter(({ name }) => !outages.has(name, "off")));
    const living = processes.filter((process) => process.state !== "killed" || isOnPoweredNode(process));
    for (const process of living) process.markKilled();
    shutdowns.end(nodes);
    await outages.markOff(nodes.map(({ name }) => name));
    const withMachines = nodes.filter((node) => nodeKindOf(node).hasMachine);
    await Promise.all(withMachines.map((node) => machines.machineOf(node).powerOff()));
    await Promise.all(living.map((process) => process.kill()));
    for (const { name } of nodes) components.get(agentOf(name))?.impair({ cut: false });
    return living;
  },

  undo({ processes }, { outages }) {
    const killed = processes.filter(({ state }) => state === "killed");
    for (const process of killed) process.start();
    outages.markOn(killed.flatMap(({ name }) => nodeOf(name) ?? []));
    return killed;
  },

  // Killing a node ends its other outages. Killing a process ends only those that a process can have by itself.
  supersedes: ({ nodes }) =>
    FAULT_VERBS.filter(
      (verb) => verb !== "kill" && outageCausedBy(verb) && (nodes.length > 0 || !isForNodesOnly(verb)),
    ),

  async untilUndone(started, { clock, components }) {
    // While the API server or the store is down a component cannot get ready, and is left to go on trying.
    const needed = ["api-server", "etcd-store"].flatMap((name) => components.get(name) ?? []);
    if (needed.some((other) => !started.includes(other) && (other.state !== "running" || other.paused)))
      return;
    await clock.atMost(START_TIMEOUT, Promise.all(started.map((process) => process.ready())));
  },
};

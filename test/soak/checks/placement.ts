// Checks that no node is overcommitted, and no pod runs twice.
import { toUnits, toMillis } from "#kube/quantity";
import { isFinished } from "../../support/objects.ts";

const AMOUNTS = { cpu: toMillis, memory: toUnits };

const requestOf = (pod, resource) =>
  pod.spec.containers.reduce(
    (sum, { resources }) => sum + AMOUNTS[resource](resources.requests[resource]),
    0,
  );

/** The resources of which these pods, bound or not, would need more than the node has. */
export function shortagesOf(node, pods) {
  return Object.keys(AMOUNTS).filter(
    (resource) =>
      pods.reduce((sum, pod) => sum + requestOf(pod, resource), 0) >
      AMOUNTS[resource](node.status.allocatable[resource]),
  );
}

export const podsOn = (node, pods) =>
  pods.filter((pod) => pod.spec.nodeName === node.metadata.name && !isFinished(pod));

export function overcommitted(nodes, pods) {
  return nodes.flatMap((node) => {
    const held = podsOn(node, pods);
    const names = held.map(({ metadata }) => metadata.name).join(", ");
    return shortagesOf(node, held).map(
      (resource) => `${node.metadata.name} has too little ${resource} for ${names}`,
    );
  });
}

/**
 * `containers` are `{ name, uid, node, pid }`, all alive at one moment; each of the soak's pods has one.
 * Names are compared, so that a StatefulSet's pod may not overlap with its replacement either.
 */
export function runningTwice(containers) {
  return containers.flatMap((one, index) =>
    containers
      .slice(index + 1)
      .filter(({ name }) => name === one.name)
      .map(
        (other) => `${one.name} runs as process ${one.pid} on ${one.node} and ${other.pid} on ${other.node}`,
      ),
  );
}

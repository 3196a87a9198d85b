import type { ObjectMeta } from "#kube/types";

/**
 * On a pod without namespaces: the loopback port behind each container port, set by its node agent.
 * On a Service: the host's loopback port for each Service port that has one, set by the proxy.
 */
export const LOOPBACK_PORTS_ANNOTATION = "kubedrill.dev/loopback-ports";

export type LoopbackPorts = ReadonlyMap<number, number>;

/** Like `80:20113,443:20114`. */
export const formatLoopbackPorts = (ports: LoopbackPorts): string =>
  [...ports]
    .sort(([a], [b]) => a - b)
    .map((pair) => pair.join(":"))
    .join(",");

const isPort = (port: number): boolean => port >= 1 && port <= 65_535;

/** Anyone may edit an annotation, so what is no pair of ports is passed over. */
export function parseLoopbackPorts(text: string): LoopbackPorts {
  return new Map(
    [...text.matchAll(/(\d+):(\d+)/g)]
      .map(([, from, to]) => [Number(from), Number(to)] as const)
      .filter((pair) => pair.every(isPort)),
  );
}

export const loopbackPortsOf = ({ annotations }: ObjectMeta): LoopbackPorts =>
  parseLoopbackPorts(annotations?.[LOOPBACK_PORTS_ANNOTATION] ?? "");

import type { ObjectMeta, Service } from "#kube/types";

/**
 * On a pod without namespaces: the loopback port behind each container port, set by its node agent.
 * On a Service: the host's loopback port for each Service port that has one, set by the API server as it stores the Service.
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

/** The same metadata with this annotation, or without it if the text is empty. */
export function withLoopbackAnnotation<M extends ObjectMeta>(metadata: M, text: string | undefined): M {
  if ((text || undefined) === metadata.annotations?.[LOOPBACK_PORTS_ANNOTATION]) return metadata;
  const entries = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => key !== LOOPBACK_PORTS_ANNOTATION,
  );
  if (text) entries.push([LOOPBACK_PORTS_ANNOTATION, text]);
  return { ...metadata, annotations: entries.length > 0 ? Object.fromEntries(entries) : undefined };
}

/** The ports of a Service that the host can reach. */
export const hostReachablePorts = ({ spec: { type, clusterIP, ports = [] } }: Service): number[] =>
  (type === "NodePort" || type === "LoadBalancer") && clusterIP !== "None"
    ? ports.filter(({ protocol = "TCP" }) => protocol === "TCP").map(({ port }) => port)
    : [];

import type { ObjectMeta, Service } from "#kube/types";

/**
 * The annotation that maps an object's ports to ports on the host's loopback address. On a pod in the loopback
 * network, the node agent sets it for each container port. On a Service, the API server sets it as it stores the
 * Service, for each port that needs one. So it does on an Ingress and a Gateway.
 */
export const LOOPBACK_PORTS_ANNOTATION = "kubedrill.dev/loopback-ports";

export type LoopbackPorts = ReadonlyMap<number, number>;

/** Formats the annotation's value, such as `80:20113,443:20114`. */
export const formatLoopbackPorts = (ports: LoopbackPorts): string =>
  [...ports]
    .sort(([a], [b]) => a - b)
    .map((pair) => pair.join(":"))
    .join(",");

const isPort = (port: number): boolean => port >= 1 && port <= 65_535;

/** Parses the annotation's value. Anyone may edit an annotation, so text that is not a pair of ports is ignored. */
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

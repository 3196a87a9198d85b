// Recognizes a probe that names a port, protocol or path that its container does not serve.
import {
  declaresPorts,
  NOT_VERIFIED_ADVICE,
  notVerifiedText,
  portNumberOf,
  probedPorts,
  unverifiedPorts,
  type ServingSettings,
} from "#images/stand-in-ports";
import type { Container, PodSpec, Probe } from "#kube/types";
import { servesPath } from "#protocol/messages/stand-in";
import { parseListens, parsePaths } from "#protocol/settings/stand-in-profile";

export type ProbeField = "startupProbe" | "readinessProbe" | "livenessProbe";

export interface WrongTarget {
  readonly evidence: string;
  readonly change: string;
  /** Set if the probe may be failing for another reason. */
  readonly isUncertain?: boolean;
}

/** Matches a refused connection, which a gRPC probe reports as a time-out. */
const NOT_CONNECTED = /refused|failed to connect service/;

const listed = (items: readonly string[]): string => items.join(", ") || "none";

export function unknownPortName(container: Container, field: ProbeField): WrongTarget | undefined {
  const port = probedPorts(container).find((each) => each.field === field)?.port;
  if (port === undefined || portNumberOf(container, port) !== undefined) return undefined;
  const names = (container.ports ?? []).flatMap(({ name }) => name ?? []);
  return {
    evidence: `${field} names port "${port}", and the container declares no port of that name (it declares: ${listed(names)}), so the probe is never sent`,
    change: `Give ${field} a port number, or a name from this container's own ports.`,
  };
}

function protocolOf({ httpGet, grpc }: Probe): string | undefined {
  if (grpc) return "grpc";
  return httpGet && (httpGet.scheme === "HTTPS" ? "https" : "http");
}

/** Checks a probe against what a stand-in serves. `failure` is the message of the probe's last failure, or empty. */
export function unservedTarget(
  { podSpec, container, field }: { podSpec: PodSpec; container: Container; field: ProbeField },
  served: ServingSettings,
  failure: string,
): WrongTarget | undefined {
  const probe = container[field];
  const target = probedPorts(container).find((each) => each.field === field);
  const port = target?.isLocal ? portNumberOf(container, target.port) : undefined;
  if (!probe || port === undefined) return undefined;
  const isRefused = NOT_CONNECTED.test(failure);

  const listens = parseListens(served.listens);
  if (!listens && isRefused && unverifiedPorts(podSpec, container).some((each) => each.field === field)) {
    return {
      evidence: notVerifiedText(container, [field], port),
      change: `${NOT_VERIFIED_ADVICE} Otherwise correct the port of ${field}.`,
      isUncertain: !declaresPorts(container),
    };
  }

  const listener = listens?.find(({ number, protocol }) => number === port && protocol !== "udp");
  const ports = listed(
    (listens ?? []).map(({ number, protocol }) => `${number}/${protocol}`.replace("/tcp", "")),
  );
  if (listens && !listener && isRefused) {
    return {
      evidence: `${field} names port ${port}, which the program does not serve (it listens on: ${ports})`,
      change: `Correct the port of ${field}, or add it to the stand-in's \`listens\` if the app does open it.`,
    };
  }
  const spoken = protocolOf(probe);
  if (listener && spoken && listener.protocol !== "tcp" && listener.protocol !== spoken) {
    return {
      evidence: `${field} speaks ${spoken} to port ${port}, where the program serves only ${listener.protocol} (it listens on: ${ports})`,
      change: `Make ${field} speak ${listener.protocol}, or correct its port.`,
    };
  }

  const paths = parsePaths(served.paths);
  const path = (probe.httpGet?.path ?? "").replace(/^\/?/, "/").replace(/[?#].*/, "");
  if (!paths || !failure.includes("statuscode: 404") || servesPath(paths, path)) return undefined;
  return {
    evidence: `${field} names path ${path}, which the program does not serve (it serves: ${listed(paths)})`,
    change: `Correct ${field}.httpGet.path, or add it to the stand-in's \`paths\` if the app does serve it.`,
  };
}

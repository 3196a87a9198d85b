// The ports that probes and hooks name, and what can be said of them when a stand-in answers in place of the app.
import { longRunningContainers } from "#kube/pods";
import type { Container, PodSpec, Probe } from "#kube/types";
import type { ProfileText } from "#protocol/settings/stand-in-profile";

export interface ProbedPort {
  /** The container's field, such as `readinessProbe` or `lifecycle.preStop`. */
  readonly field: string;
  readonly port: number | string;
  /** Whether the target is the pod itself. The handler's `host` can name another address. */
  readonly isLocal: boolean;
}

/** The stand-in's settings that say which ports and paths it serves. */
export type ServingSettings = Pick<ProfileText, "listens" | "paths">;

const LOCAL_HOSTS = ["", "localhost", "127.0.0.1", "::1"];

export function probedPorts(container: Container): ProbedPort[] {
  const { startupProbe, readinessProbe, livenessProbe, lifecycle } = container;
  const handlers: Record<string, Probe | undefined> = {
    startupProbe,
    readinessProbe,
    livenessProbe,
    "lifecycle.postStart": lifecycle?.postStart,
    "lifecycle.preStop": lifecycle?.preStop,
  };
  return Object.entries(handlers).flatMap(([field, handler]) => {
    const action = handler?.httpGet ?? handler?.tcpSocket;
    const port = (action ?? handler?.grpc)?.port;
    return port ? [{ field, port, isLocal: LOCAL_HOSTS.includes(action?.host ?? "") }] : [];
  });
}

/** Resolves a port's name to its number. Undefined if the container declares no port of that name. */
export const portNumberOf = ({ ports }: Container, port: number | string): number | undefined =>
  typeof port === "number" ? port : ports?.find(({ name }) => name === port)?.containerPort;

/** Whether the container declares a TCP or UDP port. The stand-in then opens no other. */
export const declaresPorts = ({ ports = [] }: Container): boolean =>
  ports.some(({ protocol }) => protocol !== "SCTP");

/**
 * The numeric ports that the container's probes and hooks name, and that no container of the pod declares.
 * Probes use TCP and come after the init containers, so a UDP port or a finished container's does not count.
 */
export function unverifiedPorts(podSpec: PodSpec, container: Container): { field: string; port: number }[] {
  const declared = longRunningContainers(podSpec)
    .flatMap(({ ports = [] }) => ports)
    .filter(({ protocol = "TCP" }) => protocol === "TCP")
    .map(({ containerPort }) => containerPort);
  return probedPorts(container).flatMap(({ field, port, isLocal }) =>
    typeof port === "number" && isLocal && !declared.includes(port) ? [{ field, port }] : [],
  );
}

export function notVerifiedText(container: Container, fields: readonly string[], port: number): string {
  const effect = declaresPorts(container)
    ? "the stand-in does not open it"
    : "the stand-in opens it without knowing whether the app does";
  return `TCP port ${port} of ${fields.join(" and ")} is not verified: no container of the pod declares it, and ${effect}`;
}

export const NOT_VERIFIED_ADVICE =
  "If the app does open that port, declare it in `ports` or set the stand-in's `listens`.";

/** Formats a part of the `StandIn` event's message, which the `why` command parses when the container is not running. */
export function formatServingSettings({ listens, paths }: ServingSettings): string {
  const settings = Object.entries({ listens, paths }).flatMap(([name, text]) =>
    text === undefined ? [] : [`${name}=${text.replace(/\s/g, "")}`],
  );
  return settings.length === 0 ? "" : `, with ${settings.join(" and ")}`;
}

export const parseServingSettings = (message: string): ServingSettings => ({
  listens: / listens=(\S*?);?(?: |$)/.exec(message)?.[1],
  paths: / paths=(\S*?);?(?: |$)/.exec(message)?.[1],
});

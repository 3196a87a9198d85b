import { controllerOf } from "#kube/meta";
import { isSidecar, lastingContainers } from "#kube/pods";
import type { Container, Pod, Probe, VolumeMount } from "#kube/types";
import { PortProtocol, type ContainerSpecInit, type PortInit } from "#proto/node";
import { enforcedOf, resourcesOf } from "../resources/container-resources.ts";
import { ConfigError } from "./config-lookup.ts";
import { expand, type Environment } from "./environment.ts";
import { holdsFiles } from "./volumes.ts";

export function containerSpecOf(
  pod: Pod,
  container: Container,
  attempt: number,
  environment: Environment,
): ContainerSpecInit {
  checkUser(pod, container);
  const expanded = (text: string): string => expand(text, (name) => environment.get(name));
  const isInit = pod.spec.initContainers?.some(({ name }) => name === container.name) ?? false;
  const pathOf = (probe: Probe | undefined): string | undefined =>
    probe?.httpGet && (probe.httpGet.path ?? "").replace(/^\/?/, "/");
  return {
    podUid: pod.metadata.uid,
    name: container.name,
    attempt,
    image: container.image,
    command: container.command?.map(expanded),
    args: container.args?.map(expanded),
    env: [...environment].map(([name, value]) => ({ name, value })),
    workingDir: container.workingDir,
    mounts: container.volumeMounts?.map((mount) => ({
      volume: mount.name,
      path: mount.mountPath.replace(/^\/?/, "/"),
      subPath: subPathOf(mount, environment),
      readOnly: mount.readOnly || pod.spec.volumes?.some((v) => v.name === mount.name && holdsFiles(v)),
    })),
    resources: resourcesOf(pod, container),
    podResources: enforcedOf(pod.spec.resources),
    ports: portsOf(container),
    podPorts: lastingContainers(pod.spec).flatMap((each) => portsOf(each).map(({ number = 0 }) => number)),
    runsToCompletion: isInit ? !isSidecar(container) : controllerOf(pod)?.kind === "Job",
    startupPath: pathOf(container.startupProbe),
    readinessPath: pathOf(container.readinessProbe),
    livenessPath: pathOf(container.livenessProbe),
    readOnlyRoot: container.securityContext?.readOnlyRootFilesystem,
    terminationMessagePath: container.terminationMessagePath,
    stdin: container.stdin,
    stdinOnce: container.stdinOnce,
    tty: container.tty,
  };
}

/** Only the manifest can be judged: the user that the real image names is not known. */
function checkUser({ metadata: { name, namespace, uid }, spec }: Pod, container: Container): void {
  const { runAsNonRoot, runAsUser } = { ...spec.securityContext, ...container.securityContext };
  if (!runAsNonRoot || runAsUser !== 0) return;
  const subject = `pod: "${name}_${namespace}(${uid})", container: ${container.name}`;
  throw new ConfigError(`container's runAsUser breaks non-root policy (${subject})`);
}

/** Undefined for a name that the container does not declare. */
export const portNumberOf = ({ ports }: Container, port: number | string): number | undefined =>
  typeof port === "number" ? port : ports?.find(({ name }) => name === port)?.containerPort;

function subPathOf({ subPath = "", subPathExpr }: VolumeMount, environment: Environment): string {
  const required = (name: string): string => {
    const value = environment.get(name);
    if (!value) throw new ConfigError(`missing value for ${name}`);
    return value;
  };
  const path = subPathExpr ? expand(subPathExpr, required) : subPath;
  if (path.startsWith("/")) throw new ConfigError(`error SubPath \`${path}\` must not be an absolute path`);
  if (path.split("/").includes("..")) {
    throw new ConfigError(`unable to provision SubPath \`${path}\`: must not contain '..'`);
  }
  return path;
}

function portsOf(container: Container): PortInit[] {
  const { ports = [], startupProbe, readinessProbe, livenessProbe, lifecycle } = container;
  const found = new Map<string, PortInit>();
  const add = (port: number | string, protocol: PortProtocol): void => {
    const number = portNumberOf(container, port);
    const key = `${number}/${protocol === PortProtocol.UDP ? "udp" : "tcp"}`;
    if (number && (protocol !== PortProtocol.TCP || !found.has(key))) found.set(key, { number, protocol });
  };
  for (const { containerPort, protocol } of ports) {
    if (protocol !== "SCTP") add(containerPort, protocol === "UDP" ? PortProtocol.UDP : PortProtocol.TCP);
  }
  const handlers: (Probe | undefined)[] = [
    startupProbe,
    readinessProbe,
    livenessProbe,
    lifecycle?.postStart,
    lifecycle?.preStop,
  ];
  for (const { httpGet, tcpSocket, grpc } of handlers.filter((handler) => handler !== undefined)) {
    if (httpGet) add(httpGet.port, httpGet.scheme === "HTTPS" ? PortProtocol.HTTPS : PortProtocol.TCP);
    if (tcpSocket) add(tcpSocket.port, PortProtocol.TCP);
    if (grpc) add(grpc.port, PortProtocol.GRPC);
  }
  return [...found.values()];
}

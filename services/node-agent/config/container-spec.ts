import { portNumberOf, probedPorts } from "#images/stand-in-ports";
import { controllerOf } from "#kube/meta";
import { isSidecar, longRunningContainers } from "#kube/pods";
import type { Container, Pod, Probe, VolumeMount } from "#kube/types";
import { PortProtocol, type ContainerSpecInit, type PortInit, type SiblingInit } from "#proto/node";
import { variableOf } from "#protocol/settings/stand-in-profile";
import { ConfigError } from "./config-lookup.ts";
import { toEnforcedResources, resourcesOf } from "./container-resources.ts";
import { expand, type Environment } from "./environment.ts";
import { securityContextOf } from "./security-context.ts";
import { holdsFiles } from "./volumes.ts";

/** Builds the runtime's description of one container. Throws ConfigError if the manifest cannot be honoured. */
export function containerSpecOf(
  pod: Pod,
  container: Container,
  attempt: number,
  environment: Environment,
): ContainerSpecInit {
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
    podResources: toEnforcedResources(pod.spec.resources),
    ports: portsOf(container),
    probedPorts: probedNumbersOf(container),
    siblings: longRunningContainers(pod.spec)
      .filter(({ name }) => name !== container.name)
      .map(siblingOf),
    runsToCompletion: isInit ? !isSidecar(container) : controllerOf(pod)?.kind === "Job",
    startupPath: pathOf(container.startupProbe),
    readinessPath: pathOf(container.readinessProbe),
    livenessPath: pathOf(container.livenessProbe),
    readOnlyRoot: container.securityContext?.readOnlyRootFilesystem,
    terminationMessagePath: container.terminationMessagePath,
    stdin: container.stdin,
    stdinOnce: container.stdinOnce,
    tty: container.tty,
    security: securityContextOf(pod.spec, container),
    targetContainer: pod.spec.ephemeralContainers?.find(({ name }) => name === container.name)
      ?.targetContainerName,
  };
}

/** Expands and checks a mount's sub-path, like `makeMounts` in `pkg/kubelet/kubelet_pods.go`. */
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

function portsOf({ ports = [] }: Container): PortInit[] {
  const found = new Map<string, PortInit>();
  for (const { containerPort: number, protocol = "TCP" } of ports) {
    if (protocol === "SCTP") continue;
    found.set(`${number}/${protocol}`, {
      number,
      protocol: protocol === "UDP" ? PortProtocol.UDP : PortProtocol.TCP,
    });
  }
  return [...found.values()];
}

const probedNumbersOf = (container: Container): number[] => [
  ...new Set(probedPorts(container).flatMap(({ port }) => portNumberOf(container, port) ?? [])),
];

const siblingOf = (container: Container): SiblingInit => ({
  image: container.image,
  ports: portsOf(container),
  probedPorts: probedNumbersOf(container),
  listens: container.env?.findLast(({ name }) => name === variableOf("listens"))?.value,
});

// Upstream: pkg/apis/core/validation/validation.go.
import { isSidecar } from "#kube/pods";
import type { Container, ContainerPort, PodSecurityContext, PodSpec, SecurityContext } from "#kube/types";
import { forbidden, invalid, required } from "../../errors/field-errors.ts";
import {
  each,
  fieldsSet,
  formatted,
  inRange,
  oneOf,
  portNumber,
  present,
  PROTOCOLS,
  requiredFormat,
  requiredOneOf,
  unique,
  type Errors,
} from "../validation/fields.ts";
import { dnsLabel, portName } from "../validation/formats.ts";
import { PROBES } from "./defaults.ts";
import { checkEnvironment } from "./validate-environment.ts";
import { checkLifecycle, checkProbe } from "./validate-probes.ts";
import { checkRequirements } from "./validate-resources.ts";
import { checkMounts } from "./validate-volumes.ts";

export const MAX_INT32 = 2 ** 31 - 1;

function checkPorts(path: string, ports: readonly ContainerPort[] | undefined): Errors {
  const names = new Set();
  return each(path, ports, function* (at, { name, containerPort, hostPort, protocol }) {
    yield* formatted(`${at}.name`, name, portName);
    yield* unique(`${at}.name`, name, names);
    yield* containerPort
      ? portNumber(`${at}.containerPort`, containerPort)
      : [required(`${at}.containerPort`)];
    if (hostPort) yield* portNumber(`${at}.hostPort`, hostPort);
    yield* requiredOneOf(`${at}.protocol`, protocol, PROTOCOLS);
  });
}

function checkHostPorts(path: string, containers: readonly Container[]): Errors {
  const taken = new Set();
  return each(path, containers, (containerPath, { ports }) =>
    each(`${containerPath}.ports`, ports, (at, { hostPort, hostIP = "", protocol }) =>
      hostPort ? unique(`${at}.hostPort`, `${protocol}/${hostIP}/${hostPort}`, taken) : [],
    ),
  );
}

function checkResizePolicy(path: string, { resizePolicy }: Container, spec: PodSpec): Errors {
  const seen = new Set();
  return each(path, resizePolicy, function* (at, { resourceName, restartPolicy }) {
    yield* unique(at, resourceName, seen);
    yield* requiredOneOf(path, resourceName, ["cpu", "memory"]);
    yield* requiredOneOf(path, restartPolicy, ["NotRequired", "RestartContainer"]);
    if (spec.restartPolicy === "Never" && restartPolicy !== "NotRequired") {
      yield invalid(path, restartPolicy, "must be 'NotRequired' when `restartPolicy` is 'Never'");
    }
  });
}

/** Validates the fields that a pod's security context and a container's have in common. */
export function* checkIdentity(path: string, context: PodSecurityContext | SecurityContext): Errors {
  yield* inRange(`${path}.runAsUser`, context.runAsUser, 0, MAX_INT32);
  yield* inRange(`${path}.runAsGroup`, context.runAsGroup, 0, MAX_INT32);
  const seccomp = context.seccompProfile;
  if (!seccomp) return;
  const at = `${path}.seccompProfile`;
  yield* present(`${at}.type`, seccomp.type, "type is required when seccompProfile is set");
  yield* oneOf(`${at}.type`, seccomp.type || undefined, ["Localhost", "RuntimeDefault", "Unconfined"]);
  if (seccomp.type !== "Localhost") return;
  yield* present(
    `${at}.localhostProfile`,
    seccomp.localhostProfile,
    "must be set when seccomp type is Localhost",
  );
}

function* checkSecurityContext(path: string, context: SecurityContext = {}): Errors {
  yield* checkIdentity(path, context);
  if (context.allowPrivilegeEscalation !== false) return;
  const rule = "cannot set `allowPrivilegeEscalation` to false and";
  if (context.privileged) yield invalid(path, context, `${rule} \`privileged\` to true`);
  if (context.capabilities?.add?.includes("CAP_SYS_ADMIN")) {
    yield invalid(path, context, `${rule} \`capabilities.Add\` CAP_SYS_ADMIN`);
  }
}

export function* checkCommon(
  path: string,
  container: Container,
  spec: PodSpec,
  volumes: ReadonlySet<string>,
): Errors {
  yield* requiredFormat(`${path}.name`, container.name, dnsLabel);
  yield* present(`${path}.image`, container.image);
  const messagePolicies = ["File", "FallbackToLogsOnError"];
  yield* oneOf(`${path}.terminationMessagePolicy`, container.terminationMessagePolicy, messagePolicies);
  yield* checkPorts(`${path}.ports`, container.ports);
  yield* checkEnvironment(path, container);
  yield* checkMounts(path, container, volumes);
  yield* oneOf(`${path}.imagePullPolicy`, container.imagePullPolicy, ["Always", "IfNotPresent", "Never"]);
  yield* checkRequirements(`${path}.resources`, container.resources);
  yield* checkResizePolicy(`${path}.resizePolicy`, container, spec);
  yield* checkSecurityContext(`${path}.securityContext`, container.securityContext);
}

function* checkHooksAndProbes(path: string, container: Container, spec: PodSpec): Errors {
  yield* checkLifecycle(
    `${path}.lifecycle`,
    container.lifecycle ?? {},
    spec.terminationGracePeriodSeconds ?? 0,
  );
  for (const kind of PROBES) if (container[kind]) yield* checkProbe(`${path}.${kind}`, kind, container[kind]);
}

export function* checkContainers(path: string, spec: PodSpec, volumes: ReadonlySet<string>): Errors {
  const names = new Set<unknown>();
  function* checkNamed(at: string, container: Container): Errors {
    yield* checkCommon(at, container, spec, volumes);
    yield* unique(`${at}.name`, container.name, names);
  }

  if (spec.containers.length === 0) yield required(`${path}.containers`);
  yield* each(`${path}.containers`, spec.containers, function* (at, container) {
    yield* checkNamed(at, container);
    yield* checkHooksAndProbes(at, container, spec);
  });
  yield* checkHostPorts(`${path}.containers`, spec.containers);

  yield* each(`${path}.initContainers`, spec.initContainers, function* (at, container) {
    yield* checkNamed(at, container);

    if (isSidecar(container)) yield* checkHooksAndProbes(at, container, spec);
    else {
      for (const field of fieldsSet(container, ["lifecycle", ...PROBES])) {
        yield forbidden(`${at}.${field}`, "may not be set for init containers without restartPolicy=Always");
      }
    }
  });
}

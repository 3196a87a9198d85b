// Upstream: validatePodSpecSecurityContext, in pkg/apis/core/validation/validation.go.
import type { PodSpec } from "#kube/types";
import { invalid, required } from "../../errors/field-errors.ts";
import { each, inRange, oneOf, unique, type Errors } from "../validation/fields.ts";
import { checkIdentity, MAX_INT32 } from "./validate-containers.ts";

const SYSCTL_SEGMENT = "[a-z0-9]([-_a-z0-9]*[a-z0-9])?";
const SYSCTL_FORMAT = `^(${SYSCTL_SEGMENT}[\\./])*${SYSCTL_SEGMENT}$`;
const MAX_SYSCTL_LENGTH = 253;
const IPC_SYSCTL = /^(kernel[./](sem|msg(max|mnb|mni)?|shm(all|max|mni|_rmid_forced)?)$|fs[./]mqueue[./])/;

const isSysctlName = (name: string): boolean =>
  name.length <= MAX_SYSCTL_LENGTH && new RegExp(SYSCTL_FORMAT).test(name);

function checkSysctls(path: string, { securityContext, hostNetwork, hostIPC }: PodSpec): Errors {
  const names = new Set();
  return each(path, securityContext?.sysctls, function* (entry, { name = "" }) {
    const at = `${entry}.name`;
    if (!name) yield required(at);
    else if (isSysctlName(name)) yield* unique(at, name, names);
    else
      yield invalid(
        at,
        name,
        `must have at most ${MAX_SYSCTL_LENGTH} characters and match regex ${SYSCTL_FORMAT}`,
      );
    if (hostNetwork && /^net[./]/.test(name))
      yield invalid(at, name, "may not be specified when 'hostNetwork' is true");
    if (hostIPC && IPC_SYSCTL.test(name))
      yield invalid(at, name, "may not be specified when 'hostIPC' is true");
  });
}

export function* checkPodSecurityContext(specPath: string, spec: PodSpec): Errors {
  const path = `${specPath}.securityContext`;
  const context = spec.securityContext ?? {};
  yield* inRange(`${path}.fsGroup`, context.fsGroup, 0, MAX_INT32);
  yield* checkIdentity(path, context);
  yield* each(`${path}.supplementalGroups`, context.supplementalGroups, (at, id) =>
    inRange(at, id, 0, MAX_INT32),
  );
  yield* checkSysctls(`${path}.sysctls`, spec);
  yield* oneOf(`${path}.fsGroupChangePolicy`, context.fsGroupChangePolicy, ["Always", "OnRootMismatch"]);
  yield* oneOf(`${path}.supplementalGroupsPolicy`, context.supplementalGroupsPolicy, ["Merge", "Strict"]);
}

// The Pod Security Standards. Upstream: the checks in staging/src/k8s.io/pod-security-admission/policy.
import { withEphemeralContainers } from "#kube/pods";
import type { Container, ObjectMeta, PodSecurityContext, PodSpec, SecurityContext } from "#kube/types";

export const LEVELS = ["privileged", "baseline", "restricted"] as const;
export type Level = (typeof LEVELS)[number];

/** A level, as a minor version of Kubernetes defined it. `latest` is Infinity. */
export interface Standard {
  readonly level: Level;
  readonly minor: number;
}

export interface Violation {
  readonly reason: string;
  readonly detail: string;
}

interface Subject {
  readonly annotations: Readonly<Record<string, string>>;
  readonly spec: PodSpec;
  readonly containers: readonly Container[];
  readonly minor: number;
}

type Check = (subject: Subject) => Violation | false;
type AnyContext = PodSecurityContext & SecurityContext;

const DEFAULT_CAPABILITIES = [
  ...["AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"],
  ...["SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"],
];

/** The safe sysctls, each with the minor version that first allowed it. */
const SAFE_SYSCTLS = new Map([
  ["kernel.shm_rmid_forced", 0],
  ["net.ipv4.ip_local_port_range", 0],
  ["net.ipv4.ip_unprivileged_port_start", 0],
  ["net.ipv4.ping_group_range", 0],
  ["net.ipv4.tcp_syncookies", 0],
  ["net.ipv4.ip_local_reserved_ports", 27],
  ["net.ipv4.tcp_fin_timeout", 29],
  ["net.ipv4.tcp_keepalive_intvl", 29],
  ["net.ipv4.tcp_keepalive_probes", 29],
  ["net.ipv4.tcp_keepalive_time", 29],
  ["net.ipv4.tcp_rmem", 32],
  ["net.ipv4.tcp_wmem", 32],
]);

const RESTRICTED_VOLUME_FIELDS = [
  ...["name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"],
  ...["persistentVolumeClaim", "projected", "secret"],
];

const CONFINED_PROFILES = ["RuntimeDefault", "Localhost"];
const APPARMOR_PREFIX = "container.apparmor.security.beta.kubernetes.io/";
const SECCOMP_ANNOTATION =
  /^(seccomp\.security\.alpha\.kubernetes\.io\/pod$|container\.seccomp\.security\.alpha\.kubernetes\.io\/)/;

const distinct = (values: readonly string[]): string[] => [...new Set(values)].sort();
const quoted = (values: readonly string[]): string => values.map((value) => `"${value}"`).join(", ");
const counted = (noun: string, { length }: readonly unknown[]): string => (length === 1 ? noun : `${noun}s`);
const uses = ({ length }: readonly unknown[]): string => (length === 1 ? "uses" : "use");

/** Such as `containers "a", "b"`. */
const named = (noun: string, items: readonly { readonly name: string }[]): string =>
  `${counted(noun, items)} ${quoted(items.map(({ name }) => name))}`;

/** Finds the containers in which `read` finds something, and all that it finds. */
function findIn(
  containers: readonly Container[],
  read: (container: Container) => readonly string[],
): { readonly found: readonly Container[]; readonly values: string[] } {
  return {
    found: containers.filter((each) => read(each).length > 0),
    values: distinct(containers.flatMap(read)),
  };
}

/** Names who has a bad security context, as in `pod and container "a"`. Empty if nobody has. */
function settersOf({ spec, containers }: Subject, isBad: (context: AnyContext) => unknown): string {
  const found = containers.filter(({ securityContext = {} }) => isBad(securityContext));
  return [isBad(spec.securityContext ?? {}) && "pod", found.length > 0 && named("container", found)]
    .filter(Boolean)
    .join(" and ");
}

const contextsOf = ({ spec, containers }: Subject): AnyContext[] =>
  [spec, ...containers].map(({ securityContext = {} }) => securityContext);

const mustNotSet =
  (reason: string, setting: string, isBad: (context: AnyContext) => unknown): Check =>
  (subject) => {
    const setters = settersOf(subject, isBad);
    return setters !== "" && { reason, detail: `${setters} must not set ${setting}` };
  };

const unconfinedType = (profile: { readonly type: string } | undefined): string[] =>
  profile && !CONFINED_PROFILES.includes(profile.type) ? [profile.type] : [];

const annotationsWhere = (
  { annotations }: Subject,
  isBad: (key: string, value: string) => boolean,
): string[] =>
  Object.entries(annotations)
    .flatMap(([key, value]) => (isBad(key, value) ? [`${key}="${value}"`] : []))
    .sort();

const appArmor: Check = (subject) => {
  const annotations = annotationsWhere(
    subject,
    (key, value) => key.startsWith(APPARMOR_PREFIX) && !/^($|runtime\/default$|localhost\/)/.test(value),
  );
  const setters = [
    settersOf(subject, ({ appArmorProfile }) => unconfinedType(appArmorProfile).length),
    annotations.length > 0 && counted("annotation", annotations),
  ].filter(Boolean);
  const types = contextsOf(subject).flatMap(({ appArmorProfile }) => unconfinedType(appArmorProfile));
  const values = [...distinct(types), ...annotations];
  const detail = `${setters.join(" and ")} must not set AppArmor profile type to ${quoted(values)}`;
  return values.length > 0 && { reason: counted("forbidden AppArmor profile", values), detail };
};

function addedCapabilities({ containers }: Subject, allowed: readonly string[]): string | false {
  const { found, values } = findIn(containers, ({ securityContext }) =>
    (securityContext?.capabilities?.add ?? []).filter((name) => !allowed.includes(name)),
  );
  return (
    found.length > 0 &&
    `${named("container", found)} must not include ${quoted(values)} in securityContext.capabilities.add`
  );
}

const defaultCapabilities: Check = (subject) => {
  const detail = addedCapabilities(subject, DEFAULT_CAPABILITIES);
  return detail !== false && { reason: "non-default capabilities", detail };
};

const hostNamespaces: Check = ({ spec }) => {
  const set = (["hostNetwork", "hostPID", "hostIPC"] as const).filter((field) => spec[field]);
  return (
    set.length > 0 && { reason: "host namespaces", detail: set.map((field) => `${field}=true`).join(", ") }
  );
};

const hostPathVolumes: Check = ({ spec: { volumes = [] } }) => {
  const found = volumes.filter(({ hostPath }) => hostPath);
  return found.length > 0 && { reason: "hostPath volumes", detail: named("volume", found) };
};

const hostPorts: Check = ({ containers }) => {
  const { found, values } = findIn(containers, ({ ports = [] }) =>
    ports.flatMap(({ hostPort }) => (hostPort ? [String(hostPort)] : [])),
  );
  const detail = `${named("container", found)} ${uses(found)} ${counted("hostPort", values)} ${values.join(", ")}`;
  return found.length > 0 && { reason: "hostPort", detail };
};

const probeHosts: Check = ({ containers, minor }) => {
  const { found, values } = findIn(containers, ({ livenessProbe, readinessProbe, startupProbe, lifecycle }) =>
    [livenessProbe, readinessProbe, startupProbe, lifecycle?.postStart, lifecycle?.preStop].flatMap(
      (handler) => handler?.httpGet?.host ?? handler?.tcpSocket?.host ?? [],
    ),
  );
  const sorted = found.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const reason = "probe or lifecycle host";
  const detail = `${named("container", sorted)} ${uses(found)} ${counted(reason, values)} ${quoted(values)}`;
  return minor >= 34 && found.length > 0 && { reason, detail };
};

const procMount: Check = ({ containers }) => {
  const { found, values } = findIn(containers, ({ securityContext: { procMount: type = "Default" } = {} }) =>
    type === "Default" ? [] : [type],
  );
  const detail = `${named("container", found)} must not set securityContext.procMount to ${quoted(values)}`;
  return found.length > 0 && { reason: "procMount", detail };
};

const seLinux: Check = (subject) => {
  const allowed = [
    "container_t",
    "container_init_t",
    "container_kvm_t",
    subject.minor >= 31 && "container_engine_t",
  ];
  const options = contextsOf(subject).map(({ seLinuxOptions = {} }) => seLinuxOptions);
  const types = distinct(options.flatMap(({ type }) => (type && !allowed.includes(type) ? [type] : [])));
  const problems = [
    types.length > 0 && `${counted("type", types)} ${quoted(types)}`,
    ...(["user", "role"] as const).map(
      (field) => options.some((each) => each[field]) && `${field} may not be set`,
    ),
  ].filter(Boolean);
  const setters = settersOf(
    subject,
    ({ seLinuxOptions: { type = "", user, role } = {} }) => types.includes(type) || user || role,
  );
  const detail = `${setters} set forbidden securityContext.seLinuxOptions: ${problems.join("; ")}`;
  return problems.length > 0 && { reason: "seLinuxOptions", detail };
};

const noUnconfinedSeccomp: Check = (subject) => {
  if (subject.minor < 19) {
    const found = annotationsWhere(
      subject,
      (key, value) =>
        SECCOMP_ANNOTATION.test(key) && !/^((runtime|docker)\/default$|localhost\/)/.test(value),
    );
    const detail = `forbidden ${counted("annotation", found)} ${found.join(", ")}`;
    return found.length > 0 && { reason: "seccompProfile", detail };
  }
  const types = distinct(contextsOf(subject).flatMap(({ seccompProfile }) => unconfinedType(seccompProfile)));
  const setting = `securityContext.seccompProfile.type to ${quoted(types)}`;
  return mustNotSet(
    "seccompProfile",
    setting,
    ({ seccompProfile }) => unconfinedType(seccompProfile).length,
  )(subject);
};

const sysctls: Check = ({ spec, minor }) => {
  const names = (spec.securityContext?.sysctls ?? []).map(({ name }) => name);
  const unsafe = names.filter((name) => !SAFE_SYSCTLS.has(name) || (SAFE_SYSCTLS.get(name) ?? 0) > minor);
  return unsafe.length > 0 && { reason: "forbidden sysctls", detail: unsafe.join(", ") };
};

const isWindowsPod = ({ spec, minor }: Subject): boolean => minor >= 25 && spec.os?.name === "windows";

const noPrivilegeEscalation: Check = (subject) => {
  const found = subject.containers.filter(
    ({ securityContext }) => securityContext?.allowPrivilegeEscalation !== false,
  );
  const detail = `${named("container", found)} must set securityContext.allowPrivilegeEscalation=false`;
  const applies = subject.minor >= 8 && !isWindowsPod(subject);
  return applies && found.length > 0 && { reason: "allowPrivilegeEscalation != false", detail };
};

const droppedCapabilities: Check = (subject) => {
  const keeping = subject.containers.filter(
    ({ securityContext }) => !securityContext?.capabilities?.drop?.includes("ALL"),
  );
  const details = [
    keeping.length > 0 && `${named("container", keeping)} must set securityContext.capabilities.drop=["ALL"]`,
    addedCapabilities(subject, ["NET_BIND_SERVICE"]),
  ].filter(Boolean);
  return (
    !isWindowsPod(subject) &&
    details.length > 0 && { reason: "unrestricted capabilities", detail: details.join("; ") }
  );
};

const restrictedVolumes: Check = ({ spec: { volumes = [] } }) => {
  const typesOf = (volume: object): string[] =>
    Object.entries(volume).flatMap(([key, value]) =>
      value && !RESTRICTED_VOLUME_FIELDS.includes(key) ? [key] : [],
    );
  const found = volumes.filter((volume) => typesOf(volume).length > 0);
  const types = distinct(found.flatMap(typesOf));
  const detail = `${named("volume", found)} ${uses(found)} ${counted("restricted volume type", types)} ${quoted(types)}`;
  return found.length > 0 && { reason: "restricted volume types", detail };
};

/** Makes the check that a field is set on the pod or on each container. */
const mustSet =
  (reason: string, field: keyof AnyContext, setting: string): Check =>
  ({ spec, containers }) => {
    const lacks = ({ securityContext }: { securityContext?: AnyContext }): boolean =>
      securityContext?.[field] === undefined;
    const found = lacks(spec) ? containers.filter(lacks) : [];
    return found.length > 0 && { reason, detail: `pod or ${named("container", found)} must set ${setting}` };
  };

const NOT_NON_ROOT = "runAsNonRoot != true";

const nonRoot: Check = (subject) =>
  mustNotSet(
    NOT_NON_ROOT,
    "securityContext.runAsNonRoot=false",
    ({ runAsNonRoot }) => runAsNonRoot === false,
  )(subject) || mustSet(NOT_NON_ROOT, "runAsNonRoot", "securityContext.runAsNonRoot=true")(subject);

const nonRootUser: Check = (subject) =>
  subject.minor >= 23 &&
  mustNotSet("runAsUser=0", "runAsUser=0", ({ runAsUser }) => runAsUser === 0)(subject);

const confinedSeccomp: Check = (subject) => {
  const setting = 'securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost"';
  const isSet = mustSet("seccompProfile", "seccompProfile", setting);
  return !isWindowsPod(subject) && (noUnconfinedSeccomp(subject) || isSet(subject));
};

/** The checks of the baseline, in the order in which Kubernetes reports them. */
const BASELINE: readonly Check[] = [
  appArmor,
  defaultCapabilities,
  hostNamespaces,
  hostPathVolumes,
  hostPorts,
  probeHosts,
  mustNotSet("privileged", "securityContext.privileged=true", ({ privileged }) => privileged),
  procMount,
  seLinux,
  noUnconfinedSeccomp,
  sysctls,
  mustNotSet(
    "hostProcess",
    "securityContext.windowsOptions.hostProcess=true",
    ({ windowsOptions }) => windowsOptions?.hostProcess,
  ),
];

/** The further checks of `restricted`. From its first version on, one may replace a check of the baseline. */
const RESTRICTED: readonly { check: Check; since?: number; replaces?: Check }[] = [
  { check: noPrivilegeEscalation },
  { check: droppedCapabilities, since: 22, replaces: defaultCapabilities },
  { check: restrictedVolumes, replaces: hostPathVolumes },
  { check: nonRoot },
  { check: nonRootUser },
  { check: confinedSeccomp, since: 19, replaces: noUnconfinedSeccomp },
];

export function violationsOf(
  { level, minor }: Standard,
  metadata: ObjectMeta | undefined,
  spec: PodSpec,
): Violation[] {
  if (level === "privileged") return [];
  const further = level === "restricted" ? RESTRICTED.filter(({ since = 0 }) => since <= minor) : [];
  const kept = BASELINE.filter((check) => !further.some(({ replaces }) => replaces === check));
  const subject = {
    annotations: metadata?.annotations ?? {},
    spec,
    containers: withEphemeralContainers(spec),
    minor,
  };
  return [...kept, ...further.map(({ check }) => check)].flatMap((check) => check(subject) || []);
}

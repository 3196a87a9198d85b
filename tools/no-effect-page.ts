// Derives docs/no-effect.md from the tables by which the components decide what to warn of. `make no-effect` writes it.
import { FOLLOWED_ANNOTATIONS } from "#ingress/annotations";
import { CLASS_PARAMETERS, FOLLOWED } from "#ingress/ignored-fields";
import { LOCAL_TYPES, REMOTE_TYPES } from "#kube/keda/trigger-types";
import { schemaTable } from "#kube/schema/table";
import { NO_PROVISIONER } from "#kube/volumes";
import { FIELDS_NEEDING_KERNEL_RULES } from "#pod-network/service-fields";
import { READ_PROVIDERS } from "../services/api-server/admission/plugins/keda.ts";
import type { OpenSchema } from "../services/api-server/codec/open-schema.ts";
import { GATEWAY_SCHEMAS } from "../services/api-server/custom-resources/gateway-schemas.ts";
import { AUTHENTICATION } from "../services/api-server/custom-resources/keda-definitions.ts";
import { rulesFor } from "../services/api-server/kinds/index.ts";
import {
  IGNORED_POD_FIELDS,
  IGNORED_SERVICE_FIELDS,
  PROVIDED_VOLUMES,
  STORED_PARTS,
} from "../services/api-server/kinds/no-effect.ts";
import {
  MACHINE_CAPABILITIES,
  NETWORK_CAPABILITIES,
} from "../services/container-runtime/sandbox/namespaces/capabilities.ts";
import {
  OWNER_FIELDS,
  UNHONOURED_BECAUSE,
} from "../services/container-runtime/sandbox/namespaces/unhonoured.ts";
import { FIELDS_NEEDING_NAMESPACES } from "../services/node-agent/config/ignored-fields.ts";

/** The clusters in which an entry holds, in the order of the table, each with its explanation. */
const CONDITIONS = {
  Always: "In every cluster.",
  "No nftables":
    "In a cluster [without kernel rules](services-and-dns.md#without-kernel-rules), which includes every cluster without namespaces.",
  "No namespaces": "In the [isolation mode](concepts.md#isolation-modes) `none`.",
  "One user id": "On a machine that gives you [no range of user ids](container-users.md#with-one-id).",
  "Private files": "For a [mapped program](concepts.md#mapped-program) with a file that only you may read.",
  "Late user id": `When ${UNHONOURED_BECAUSE.lateId}.`,
  "Some kernels": "On a machine whose kernel does not allow it.",
};

interface Entry {
  readonly kind: string;
  readonly part: string;
  readonly when?: keyof typeof CONDITIONS;
  readonly note?: string;
}

const WHOLE_OBJECT = "The whole object";

const code = (name: string): string => `\`${name}\``;
const codes = (names: readonly string[]): string => names.map(code).join(", ");
const sentence = (text: string): string => `${text.replace(/^[a-z]/, (first) => first.toUpperCase())}.`;

const fields = (kind: string, names: readonly string[], more?: Partial<Entry>): Entry[] =>
  names.map((name) => ({ kind, part: code(name), ...more }));

/** Returns the schema at a path of fields, and steps into the items of each list on the way. */
function schemaAt(root: OpenSchema | undefined, path: string): OpenSchema {
  const found = path.split(".").reduce((parent, name) => {
    const child = parent?.properties?.[name];
    return child?.items ?? child;
  }, root);
  if (!found) throw new Error(`no schema at ${path}`);
  return found;
}

const otherFields = ({ properties = {} }: OpenSchema, followed: readonly string[]): string[] =>
  Object.keys(properties).filter((name) => !followed.includes(name));

const storedKinds = (): Entry[] =>
  schemaTable.resources.flatMap(({ group, plural, kind }) => {
    const note = rulesFor(group ? `${plural}.${group}` : plural)?.noEffect;
    return note ? [{ kind, part: WHOLE_OBJECT, note }] : [];
  });

const STORED_PART_ENTRIES: Readonly<Record<keyof typeof STORED_PARTS, readonly Entry[]>> = {
  credentialProvider: fields("TriggerAuthentication", otherFields(AUTHENTICATION, READ_PROVIDERS), {
    note: "KEDA contacts no identity provider or vault",
  }),
  mountOptions: ["PersistentVolume", "StorageClass"].flatMap((kind) =>
    fields(kind, ["mountOptions"], { note: STORED_PARTS.mountOptions }),
  ),
  networkPolicy: [
    { kind: "NetworkPolicy", part: WHOLE_OBJECT, when: "No nftables", note: "all traffic is allowed" },
  ],
  provisioner: [
    { kind: "StorageClass", part: `Another ${code("provisioner")} (4)`, note: STORED_PARTS.provisioner },
  ],
  recommenders: fields("VerticalPodAutoscaler", ["recommenders"], { note: STORED_PARTS.recommenders }),
  runtimeHandler: fields("RuntimeClass", ["handler"], { note: STORED_PARTS.runtimeHandler }),
  volumeAttributesClass: fields("PersistentVolumeClaim", ["volumeAttributesClassName"], {
    note: STORED_PARTS.volumeAttributesClass,
  }),
  volumeSource: [{ kind: "PersistentVolume", part: "Other sources (4)", note: STORED_PARTS.volumeSource }],
};

function gatewayEntries(): Entry[] {
  const ignoredAt = (kind: string, path: string, followed: readonly string[], prefix = ""): Entry[] =>
    fields(
      kind,
      otherFields(schemaAt(GATEWAY_SCHEMAS[kind], path), followed).map((name) => prefix + name),
    );
  const filterTypes = (schemaAt(GATEWAY_SCHEMAS.HTTPRoute, "spec.rules.filters.type").enum ?? []).map(String);
  return [
    ...ignoredAt("Gateway", "spec", FOLLOWED.gatewaySpec),
    ...ignoredAt("Gateway", "spec.listeners.tls", FOLLOWED.listenerTls, "listeners[*].tls."),
    { kind: "Gateway", part: "Listeners other than HTTP and HTTPS" },
    ...ignoredAt("HTTPRoute", "spec", FOLLOWED.routeSpec),
    ...ignoredAt("HTTPRoute", "spec.rules", FOLLOWED.routeRule, "rules[*]."),
    ...filterTypes
      .filter((type) => !FOLLOWED.filters.includes(type))
      .map((type) => ({ kind: "HTTPRoute", part: `The filter ${code(type)}` })),
    { kind: "HTTPRoute", part: "A parent that is not a Gateway" },
  ];
}

const warnedEntries = (): Entry[] => [
  ...storedKinds(),
  ...Object.values(STORED_PART_ENTRIES).flat(),
  ...fields("Pod", Object.keys(IGNORED_POD_FIELDS)),
  { kind: "Pod", part: "Other types of volume (1)", note: "the pod does not start" },
  ...fields("Service", Object.keys(IGNORED_SERVICE_FIELDS)),
  ...fields("Service", Object.keys(FIELDS_NEEDING_KERNEL_RULES), { when: "No nftables" }),
  { kind: "Ingress", part: "Other annotations for controllers (2)" },
  ...Object.entries(CLASS_PARAMETERS).flatMap(([kind, field]) => fields(kind, [field])),
  ...gatewayEntries(),
  {
    kind: "ScaledObject, ScaledJob",
    part: "Other triggers' servers (3)",
    note: "the trigger reads a value that you give it",
  },
];

const powers = (when: Entry["when"]): Entry[] => [
  ...fields("Pod", OWNER_FIELDS, { when, note: "file permissions are not tested" }),
  { kind: "Pod", part: "Capabilities beyond the default ones", when },
  ...fields("Pod", ["seccompProfile: Unconfined"], { when }),
];

const UNHONOURED_ENTRIES: Readonly<Record<keyof typeof UNHONOURED_BECAUSE, readonly Entry[]>> = {
  oneId: powers("One user id"),
  privateFile: powers("Private files"),
  lateId: [{ kind: "Pod", part: codes(NETWORK_CAPABILITIES), when: "Late user id" }],
  machineCapability: [
    { kind: "Pod", part: "Some capabilities (5)", note: UNHONOURED_BECAUSE.machineCapability },
  ],
  nodeNetwork: [
    {
      kind: "Pod",
      part: `${codes(NETWORK_CAPABILITIES)} with ${code("hostNetwork")}`,
      note: UNHONOURED_BECAUSE.nodeNetwork,
    },
  ],
  privileged: fields("Pod", ["privileged"], { note: UNHONOURED_BECAUSE.privileged }),
  localhostSeccomp: fields("Pod", ["seccompProfile: Localhost"], {
    note: UNHONOURED_BECAUSE.localhostSeccomp,
  }),
  sysctl: [{ kind: "Pod", part: `Some ${code("sysctls")}`, when: "Some kernels" }],
  cgroupFiles: [
    {
      kind: "Pod",
      part: "Limits as shown in cgroup files",
      when: "Some kernels",
      note: "the JVM and Go size themselves by the host",
    },
  ],
};

const eventEntries = (): Entry[] => [
  ...fields("Pod", Object.keys(FIELDS_NEEDING_NAMESPACES), { when: "No namespaces" }),
  ...Object.values(UNHONOURED_ENTRIES).flat(),
];

function tableRows(): string[] {
  const order = Object.keys(CONDITIONS);
  const notices = { Warning: warnedEntries(), Event: eventEntries() };
  return Object.entries(notices)
    .flatMap(([notice, entries]) => entries.map((entry) => ({ when: "Always", ...entry, notice })))
    .sort((a, b) => order.indexOf(a.when) - order.indexOf(b.when) || a.kind.localeCompare(b.kind, "en"))
    .map(
      ({ kind, part, when, notice, note }) =>
        `| ${kind} | ${part} | ${when} | ${notice} | ${note ? sentence(note) : ""} |`,
    );
}

/** Returns the page as Markdown that Prettier has yet to format. */
export const noEffectPage =
  (): string => `<!-- Generated by tools/no-effect-page.ts. Do not edit: run \`make no-effect\`. -->

# Kinds and fields that have no effect

kubedrill accepts the kinds and fields on this page, but does not act on them, or does less than Kubernetes would. A test
that passes here says nothing about them. [Differences from Kubernetes](differences.md) covers what works, but works differently.

The column **Notice** says how kubedrill tells you:

- **Warning.** The API server warns you when you apply the object.
- **Event.** The pod gets a \`NoEffect\` event when its container starts.

The table is made from the code that gives these notices.

A [drill](concepts.md#drill) and \`kubedrill check\` repeat the warnings and events in their reports. The column **When** says where a row holds:

${Object.entries(CONDITIONS)
  .map(([name, meaning]) => `- **${name}.** ${meaning}`)
  .join("\n")}

## The table

The rows for Pod also hold for the pod template of a workload, and those for TriggerAuthentication also hold for
ClusterTriggerAuthentication. A number refers to the [notes](#notes).

| Kind | What has no effect | When | Notice | Remark |
| --- | --- | --- | --- | --- |
${tableRows().join("\n")}

## Notes

1. These types of [volume](volumes.md) work: ${codes(PROVIDED_VOLUMES.filter((key) => key !== "name"))}.
2. The [built-in controller](ingress.md) follows only these annotations, under \`nginx.ingress.kubernetes.io/\`: ${codes(FOLLOWED_ANNOTATIONS)}.
   It ignores one whose value it cannot read, and those for other controllers, cert-manager and external-dns.
3. These types of [KEDA trigger](keda.md) read their real source: ${codes([...LOCAL_TYPES, ...REMOTE_TYPES])}.
   Any other type fails until \`kubedrill metric set\` or a drill gives it a value.
4. A PersistentVolume works if it is a \`hostPath\` or \`local\` volume, or if kubedrill provisioned it. A StorageClass with
   ${code(NO_PROVISIONER)} works too.
5. These capabilities have no effect: ${codes(MACHINE_CAPABILITIES)}.
`;

// The series that many kinds have in common, named as kube-state-metrics names them.
import { toMillis, toUnits } from "#kube/quantity";
import type { Resource } from "#kube/resources";
import type { KubeObject, ResourceList } from "#kube/types";
import type { Family, LabelledReading, ObjectSeries, SeriesLabels } from "#telemetry/object-series";

export interface KindSeries<T extends KubeObject> extends ObjectSeries<T> {
  readonly resource: Resource<T>;
  /** Picks the objects that keep their series when a kind has too many. */
  readonly isUnhealthy?: (object: T) => boolean;
}

export const unixSeconds = (timestamp: string | undefined): number | undefined =>
  timestamp ? Date.parse(timestamp) / 1000 : undefined;

/** Describes a kind's series. `label` holds the object's name; for all but a few kinds it is the kind in lower case. */
export function kindSeries<T extends KubeObject>(
  resource: Resource<T>,
  families: readonly Family<NoInfer<T>>[],
  options: { readonly label?: string } & Partial<
    Pick<KindSeries<NoInfer<T>>, "isUnhealthy" | "identify">
  > = {},
): KindSeries<T> {
  const kind = resource.kind.toLowerCase();
  const { label = kind, ...rest } = options;
  return {
    resource,
    prefix: `kube_${kind}_`,
    identify: ({ metadata: { namespace, name } }) => ({ ...(namespace && { namespace }), [label]: name }),
    families: [
      [
        "created",
        "When it was created, in Unix time.",
        ({ metadata }) => unixSeconds(metadata.creationTimestamp),
      ],
      ...families,
    ],
    ...rest,
  };
}

export const info = (labels: SeriesLabels): LabelledReading[] => [[labels, 1]];

/** Returns a series for each possible value. The actual value reads 1, and the others 0. */
export const oneOf = (
  label: string,
  values: readonly string[],
  actual: string | undefined,
  others: SeriesLabels = {},
): LabelledReading[] =>
  actual === undefined ? [] : values.map((value) => [{ ...others, [label]: value }, value === actual]);

export const truthOf = (
  label: string,
  status: string | undefined,
  others?: SeriesLabels,
): LabelledReading[] => oneOf(label, ["true", "false", "unknown"], status?.toLowerCase(), others);

export const conditionsOf = (
  conditions: readonly { readonly type: string; readonly status: string }[] = [],
): LabelledReading[] =>
  conditions.flatMap(({ type, status }) => truthOf("status", status, { condition: type }));

export const OWNER: Family<KubeObject> = [
  "owner",
  "Each of its owners.",
  ({ metadata: { ownerReferences = [] } }) =>
    ownerReferences.length === 0
      ? info({ owner_kind: "", owner_name: "", owner_is_controller: "" })
      : ownerReferences.flatMap(({ kind, name, controller = false }) =>
          info({ owner_kind: kind, owner_name: name, owner_is_controller: String(controller) }),
        ),
];

export const GENERATION: Family<KubeObject> = [
  "metadata_generation",
  "The generation of its spec.",
  ({ metadata }) => metadata.generation ?? 0,
];

export const toNumber = (quantity: string): number => toMillis(quantity) / 1000;

function unitOf(resource: string): string {
  if (resource === "cpu") return "core";
  return /^(memory$|storage$|ephemeral-storage$|hugepages-)/.test(resource) ? "byte" : "integer";
}

export const amountsIn = (list: ResourceList = {}, others: SeriesLabels = {}): LabelledReading[] =>
  Object.entries(list).map(([resource, quantity]) => [
    { ...others, resource: resource.replace(/\W/g, "_"), unit: unitOf(resource) },
    resource === "cpu" ? toNumber(quantity) : toUnits(quantity),
  ]);

/**
 * Makes a family for each count in a status, from a map of the name after `status_` to the field. An absent count is
 * 0.
 */
export const statusCounts = <Field extends string>(
  fields: Readonly<Record<string, Field>>,
): Family<{ readonly status: { readonly [Name in NoInfer<Field>]?: number } }>[] =>
  Object.entries(fields).map(([name, field]) => [
    `status_${name}`,
    `Its status.${field}.`,
    ({ status }) => status[field] ?? 0,
  ]);

// The parts of `kubectl get` tables that many kinds share. Every kind's columns follow
// pkg/printers/internalversion/printers.go.
import type { Moment } from "#base/time";
import { formatSelector } from "#kube/selectors";
import type { KubeObject, LabelSelector, Labels, PodTemplateSpec } from "#kube/types";
import type { Column } from "./kind-rules.ts";

export const NONE = "<none>";
export const UNKNOWN = "<unknown>";
export const UNSET = "<unset>";

type Cell<T> = Column<T>["cell"];

/** Formats a duration to two or three significant figures: `90s`, `5m30s`, `3h`, `2d4h`. */
export function humanDuration(ms: number): string {
  const seconds = Math.trunc(ms / 1000);
  if (seconds < -1) return "<invalid>";
  if (seconds < 120) return `${Math.max(0, seconds)}s`;
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const days = Math.floor(hours / 24);
  const also = (amount: number, unit: string): string => (amount ? `${amount}${unit}` : "");
  if (minutes < 10) return `${minutes}m${also(seconds % 60, "s")}`;
  if (hours < 3) return `${minutes}m`;
  if (hours < 8) return `${hours}h${also(minutes % 60, "m")}`;
  if (days < 2) return `${hours}h`;
  if (days < 8) return `${days}d${also(hours % 24, "h")}`;
  if (days < 730) return `${days}d`;
  return `${Math.floor(days / 365)}y${days < 365 * 8 ? also(days % 365, "d") : ""}`;
}

export const since = (timestamp: string | undefined, now: Moment): string =>
  timestamp ? humanDuration(now.epochMs - Date.parse(timestamp)) : UNKNOWN;

export const text = <T>(name: string, cell: Cell<T>): Column<T> => ({ name, cell });
export const wide = <T>(name: string, cell: Cell<T>): Column<T> => ({ name, wide: true, cell });
export const count = <T>(name: string, read: (object: T) => number | undefined): Column<T> => ({
  name,
  type: "integer",
  cell: (object) => read(object) ?? 0,
});

export const flag = <T>(name: string, cell: Cell<T>): Column<T> => ({ name, type: "boolean", cell });

export const nameColumn: Column<KubeObject> = { name: "Name", format: "name", cell: (o) => o.metadata.name };
export const ageColumn = text<KubeObject>("Age", ({ metadata }, now) =>
  since(metadata.creationTimestamp, now),
);
export const createdAtColumn: Column<KubeObject> = {
  name: "Created At",
  type: "date",
  cell: ({ metadata }) => metadata.creationTimestamp,
};

/** Puts columns in the usual order: the name, the kind's own columns, the age, and then the wide ones. */
export const table = <T extends KubeObject>(...columns: readonly Column<T>[]): Column<T>[] => [
  nameColumn,
  ...columns.filter((column) => !column.wide),
  ageColumn,
  ...columns.filter((column) => column.wide),
];

export const selectorText = (selector: LabelSelector = {}): string => formatSelector(selector) || NONE;
export const labelsText = (matchLabels: Labels | undefined): string => selectorText({ matchLabels });

/** Joins the first few items, as in `a,b,c + 2 more...`. */
export function abridged(items: readonly string[], shown: number, separator = ","): string {
  const rest = items.length > shown ? ` + ${items.length - shown} more...` : "";
  return items.slice(0, shown).join(separator) + rest;
}

export function templateColumns<T>(templateOf: (object: T) => PodTemplateSpec | undefined): Column<T>[] {
  const joined = (object: T, field: "name" | "image"): string =>
    (templateOf(object)?.spec?.containers ?? []).map((container) => container[field]).join(",");
  return [
    wide("Containers", (object) => joined(object, "name")),
    wide("Images", (object) => joined(object, "image")),
  ];
}

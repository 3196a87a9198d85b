// Upstream: pkg/apis/core/validation/events.go.
import type { Event } from "#kube/types";
import { invalid } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { nameColumn, since, text, wide } from "../printing.ts";
import { pathSegmentName } from "../validation/formats.ts";
import { eventsV1 } from "./event-conversion.ts";

const REFERENCE_FIELDS = [
  "kind",
  "namespace",
  "name",
  "uid",
  "apiVersion",
  "resourceVersion",
  "fieldPath",
] as const;

const firstSeen = (event: Event): string | undefined => event.firstTimestamp ?? event.eventTime;
const lastSeen = (event: Event): string | undefined =>
  event.series?.lastObservedTime ?? event.lastTimestamp ?? firstSeen(event);
const componentOf = ({ source, reportingComponent }: Event): string =>
  source?.component || reportingComponent || "";

export const eventRules: KindRules<Event> = {
  conversions: { "events.k8s.io/v1": eventsV1 },
  allowsCreateOnUpdate: true,
  isExemptFromQuota: true,
  validateName: pathSegmentName,
  setDefaults(event) {
    event.involvedObject ??= {};
  },
  validate({ metadata, involvedObject: { namespace = "" }, eventTime }) {
    // Events about objects that have no namespace go in `default`.
    if (eventTime || (namespace || "default") === metadata.namespace) return [];
    return [invalid("involvedObject.namespace", namespace, "does not match event.namespace")];
  },
  selectableFields: {
    ...Object.fromEntries(
      REFERENCE_FIELDS.map((field) => [
        `involvedObject.${field}`,
        (event: Event) => event.involvedObject[field] ?? "",
      ]),
    ),
    reason: ({ reason = "" }) => reason,
    reportingComponent: ({ reportingComponent = "" }) => reportingComponent,
    source: componentOf,
    type: ({ type = "" }) => type,
  },
  columns: [
    text("Last Seen", (event, now) => since(lastSeen(event), now)),
    text("Type", ({ type = "" }) => type),
    text("Reason", ({ reason = "" }) => reason),
    text(
      "Object",
      ({ involvedObject: { kind = "", name } }) => kind.toLowerCase() + (name ? `/${name}` : ""),
    ),
    wide("Subobject", ({ involvedObject }) => involvedObject.fieldPath ?? ""),
    wide("Source", (event) =>
      [componentOf(event), event.source?.host || event.reportingInstance].filter(Boolean).join(", "),
    ),
    text("Message", ({ message = "" }) => message.trim()),
    wide("First Seen", (event, now) => since(firstSeen(event), now)),
    wide("Count", (event) => event.series?.count ?? (event.count || 1)),
    { ...nameColumn, wide: true },
  ],
};

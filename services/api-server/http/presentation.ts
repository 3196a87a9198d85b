// Renders objects as the client asked to see them: whole, as a Table, or only their metadata.
import type { Moment } from "#base/time";
import { ApiError } from "#kube/api-error";
import type { KubeObject } from "#kube/types";
import { toJson, type Item, type ListMetadata, type ListPage, type Target } from "../core/request.ts";
import { jsonAt } from "../core/views.ts";
import { badRequest } from "../errors/api-errors.ts";
import { createdAtColumn, nameColumn } from "../kinds/printing.ts";

const META_VERSION = "meta.k8s.io/v1";
const PARTIAL = { kind: "PartialObjectMetadata", apiVersion: META_VERSION };
const JSON_RANGES = new Set(["application/json", "application/*", "*/*", ""]);
const FORMS = new Map([
  ["Table", "table"],
  ["PartialObjectMetadata", "metadata"],
  ["PartialObjectMetadataList", "metadata"],
] as const);

const DEFAULT_COLUMNS = [nameColumn, createdAtColumn];

export type Form = "object" | "table" | "metadata";

/** Returns the first form in an Accept header that can be served. Replies are always JSON. */
export function negotiate(accept: string): Form {
  for (const range of accept.split(",")) {
    const [mediaType = "", ...parameters] = range.split(";").map((part) => part.trim());
    if (!JSON_RANGES.has(mediaType)) continue;
    if (!parameters.some((parameter) => parameter.startsWith("as="))) return "object";
    if (!parameters.includes("v=v1") || !parameters.includes("g=meta.k8s.io")) continue;
    for (const [kind, form] of FORMS) if (parameters.includes(`as=${kind}`)) return form;
  }
  // Kubernetes' Go clients read whatever type comes back.
  if (accept.includes("application/vnd.kubernetes.protobuf")) return "object";
  throw new ApiError(406, "NotAcceptable", "only the following media types are accepted: application/json");
}

const partial = ({ metadata }: KubeObject): unknown => ({ ...PARTIAL, metadata });

const COMMA = Buffer.from(",");
const LIST_END = Buffer.from("]}");

/**
 * Yields the JSON of `head`, with the elements put into its last field, which must be an empty list. Each element is
 * rendered only when it is needed.
 */
function* withItems<T>(
  head: object,
  elements: readonly T[],
  jsonOf: (element: T) => Buffer,
): Generator<Buffer> {
  yield toJson(head).subarray(0, -LIST_END.length);
  for (const [index, element] of elements.entries()) {
    if (index > 0) yield COMMA;
    yield jsonOf(element);
  }
  yield LIST_END;
}

/** Takes items that are already in the version of the target: see `itemsAt`. */
export class Presenter {
  private columnsSent = false;
  private readonly form: Form;

  constructor(
    private readonly target: Target,
    form: Form,
    private readonly includeObject = "Metadata",
  ) {
    this.form = target.subresource === "scale" ? "object" : form;
    if (!["Metadata", "Object", "None"].includes(includeObject)) {
      throw badRequest(
        `includeObject must be Metadata, Object or None, not ${JSON.stringify(includeObject)}`,
      );
    }
  }

  one(item: Item, now: Moment): Buffer {
    const { resourceVersion } = item.object.metadata;
    if (this.form === "table") return Buffer.concat([...this.table([item], { resourceVersion }, now)]);
    return this.form === "metadata" ? toJson(partial(item.object)) : jsonAt(this.target, item);
  }

  /** Renders a list in parts, since the whole may be longer than a string can be. */
  list({ items, metadata }: ListPage, now: Moment): Iterable<Buffer> {
    if (this.form === "table") return this.table(items, metadata, now);
    const { kind, apiVersion } = this.form === "metadata" ? PARTIAL : this.target.resource;
    const listKind = this.form === "metadata" ? undefined : this.target.resource.custom?.listKind;
    const head = { kind: listKind ?? `${kind}List`, apiVersion, metadata, items: [] };
    return withItems(head, items, (item) => this.one(item, now));
  }

  /** Renders a watch's bookmark: an object with nothing but metadata. */
  bookmark(metadata: ListMetadata, now: Moment): Buffer {
    if (this.form === "table") return Buffer.concat([...this.table([], metadata, now)]);
    const { kind, apiVersion } = this.form === "metadata" ? PARTIAL : this.target.resource;
    return toJson({ kind, apiVersion, metadata });
  }

  private table(items: readonly Item[], metadata: ListMetadata, now: Moment): Iterable<Buffer> {
    const { columns = DEFAULT_COLUMNS } = this.target.resource.rules;
    // In a watch, only the first event names the columns.
    const definitions = this.columnsSent ? [] : columns;
    this.columnsSent = true;
    const head = {
      kind: "Table",
      apiVersion: META_VERSION,
      metadata,
      columnDefinitions: definitions.map(({ name, type = "string", format = "", wide }) => {
        return { name, type, format, description: "", priority: wide ? 1 : 0 };
      }),
      rows: [],
    };
    return withItems(head, items, (item) => {
      return toJson({
        cells: columns.map((column) => column.cell(item.object, now)),
        object: this.rowObject(item),
      });
    });
  }

  private rowObject(item: Item): unknown {
    if (this.includeObject === "Object") return JSON.parse(jsonAt(this.target, item).toString());
    return this.includeObject === "None" ? null : partial(item.object);
  }
}

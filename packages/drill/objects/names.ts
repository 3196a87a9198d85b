import { UserError } from "#base/errors";
import { suggestion } from "#input/validate";
import { GATEWAY_GROUP, GATEWAY_KINDS, GATEWAY_VERSIONS } from "#kube/gateway";
import type { JsonObject } from "#kube/json";
import { KEDA_GROUP, KEDA_KINDS } from "#kube/keda/objects";
import { listAt, textAt, valueAt } from "#kube/loose-json";
import { apiVersionOf, defineResource, type Resource } from "#kube/resources";
import { schemaTable } from "#kube/schema/table";
import type { ResourceSchema } from "#kube/schema/table-format";
import { idOf } from "#record/record";
import { KnownObjects } from "./known-objects.ts";

type KindNames = Pick<ResourceSchema, "group" | "version" | "kind" | "plural" | "shortNames" | "namespaced">;

/** A reference to an object, resolved from a name such as `deploy/web`. */
export interface Ref {
  readonly resource: Resource;
  readonly namespace?: string;
  readonly name: string;
  readonly id: string;
}

const VPA: KindNames = {
  group: "autoscaling.k8s.io",
  version: "v1",
  kind: "VerticalPodAutoscaler",
  plural: "verticalpodautoscalers",
  shortNames: ["vpa"],
  namespaced: true,
};

const GATEWAY_API: KindNames[] = GATEWAY_VERSIONS.flatMap((version) =>
  GATEWAY_KINDS.map(({ resource: { kind, namespaced }, plural, shortNames }) => ({
    group: GATEWAY_GROUP,
    version,
    kind,
    plural,
    shortNames,
    namespaced,
  })),
);

const KEDA: KindNames[] = KEDA_KINDS.map(({ resource: { kind, namespaced }, shortNames }) => ({
  group: KEDA_GROUP,
  version: "v1alpha1",
  kind,
  plural: `${kind.toLowerCase()}s`,
  shortNames,
  namespaced,
}));

const spellingsOf = ({ kind, plural, shortNames }: KindNames): string[] => [
  kind.toLowerCase(),
  plural,
  ...shortNames,
];
const resourceOf = (names: KindNames): Resource =>
  defineResource(apiVersionOf(names), names.kind, names.plural, names.namespaced ? "Namespaced" : "Cluster");

/** Resolves names such as `deploy/web` against the kinds and objects that a drill has, before its cluster exists. */
export class NameResolver {
  readonly objects = new KnownObjects();
  private readonly kinds: KindNames[] = [...schemaTable.resources, VPA, ...GATEWAY_API, ...KEDA];
  /** The `openAPIV3Schema` of each custom kind, by `apiVersion/kind`. */
  private readonly schemas = new Map<string, unknown>();

  /** `namespace` is the default for objects that name none. `unknownKindText` suits a caller that adds no custom kinds. */
  constructor(
    readonly namespace: string,
    private readonly unknownKindText = (kind: string): string => `there is no kind ${kind}`,
  ) {
    this.objects.addNamespace(namespace);
  }

  /** Adds the kind that a CustomResourceDefinition defines. Validating the definition is left to the API server. */
  addCustomKind(definition: JsonObject): void {
    const [group = "", kind = "", plural = ""] = ["group", "names.kind", "names.plural"].map((path) =>
      textAt(definition, `spec.${path}`),
    );
    const shortNames = [valueAt(definition, "spec.names.shortNames") ?? []].flat().map(String);
    const namespaced = textAt(definition, "spec.scope") !== "Cluster";
    for (const served of listAt(definition, "spec.versions")) {
      const names = { group, version: textAt(served, "name") ?? "", kind, plural, shortNames, namespaced };
      this.kinds.push(names);
      this.schemas.set(`${apiVersionOf(names)}/${kind}`, valueAt(served, "schema.openAPIV3Schema"));
    }
  }

  /** The schema that a CustomResourceDefinition gave the kind, if one did. */
  customSchemaOf({ apiVersion, kind }: Resource): unknown {
    return this.schemas.get(`${apiVersion}/${kind}`);
  }

  /** The API groups that are built in or have been defined; with `kind`, those that have such a kind. */
  groups(kind?: string): string[] {
    const matching = this.kinds.filter((names) => kind === undefined || names.kind === kind);
    return [...new Set(matching.map(({ group }) => group))];
  }

  /** Each served `GROUP/VERSION` and `GROUP/VERSION/KIND`, as a chart's `.Capabilities.APIVersions` lists them. */
  apiVersions(): string[] {
    return [
      ...new Set(
        this.kinds.flatMap((names) => [apiVersionOf(names), `${apiVersionOf(names)}/${names.kind}`]),
      ),
    ];
  }

  /** Whether the manifests read so far hold the object, or it follows from them or from the cluster. */
  isKnown(id: string): boolean {
    return this.objects.has(id);
  }

  knownIds(): string[] {
    return this.objects.ids();
  }

  resourceFor(apiVersion: string, kind: string): Resource {
    const versions = this.kinds.filter((names) => names.kind === kind);
    const found = versions.find((names) => apiVersionOf(names) === apiVersion);
    if (found) return resourceOf(found);
    if (versions.length > 0) {
      throw new UserError(
        `${kind} is not served in ${apiVersion}; use ${versions.map(apiVersionOf).join(" or ")}`,
      );
    }
    const known = this.kinds.map((names) => names.kind);
    const advice = suggestion(kind, known, "; apply its CustomResourceDefinition first");
    throw new UserError(`there is no kind ${kind} in ${apiVersion}${advice}`);
  }

  /** Resolves `KIND/NAME` or `NAMESPACE/KIND/NAME`, with any of kubectl's spellings of the kind. */
  resolve(text: string): Ref {
    const [, given, kind = "", name] = /^(?:([a-z0-9-]+)\/)?(\w+)\/([\w.:-]+)$/.exec(text) ?? [];
    if (name === undefined)
      throw new UserError(`${JSON.stringify(text)} must be KIND/NAME, such as deploy/web`);
    const found = this.kinds.find((names) => spellingsOf(names).includes(kind.toLowerCase()));
    if (!found) {
      const advice = suggestion(kind, this.kinds.flatMap(spellingsOf), "");
      throw new UserError(`${this.unknownKindText(kind)}${advice}`);
    }
    const namespace = found.namespaced ? (given ?? this.namespace) : undefined;
    return { resource: resourceOf(found), namespace, name, id: idOf(found.kind, { namespace, name }) };
  }

  /** The shortest form of an id that `resolve` can read. */
  shorten(id: string): string {
    const own = `${this.namespace}/`;
    return id.startsWith(own) && id.split("/").length > 2 ? id.slice(own.length) : id;
  }

  /** Like `resolve`, but throws a `UserError` unless the object is of one of these kinds. */
  resolveAmong(text: string, kinds: readonly string[]): Ref {
    const ref = this.resolve(text);
    if (kinds.includes(ref.resource.kind)) return ref;
    throw new UserError(
      `${text} must be a ${new Intl.ListFormat("en", { type: "disjunction" }).format(kinds)}`,
    );
  }
}

/** The kinds that keep a number of pods running. */
export const WORKLOAD_KINDS = ["Deployment", "StatefulSet", "DaemonSet"];
export const POD_OWNER_KINDS = [...WORKLOAD_KINDS, "Job", "Pod"];

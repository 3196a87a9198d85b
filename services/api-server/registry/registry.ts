import { apiVersionOf, defineResource, type Resource } from "#kube/resources";
import { schemaTable } from "#kube/schema/table";
import type { ResourceSchema } from "#kube/schema/table-format";
import type { KubeObject } from "#kube/types";
import { findKind, type Struct } from "../codec/struct.ts";
import { rulesFor } from "../kinds/index.ts";
import type { KindRules } from "../kinds/kind-rules.ts";
import { autoscalingV1 } from "../kinds/autoscaling/conversion-v1.ts";
import type { Conversion } from "./conversion.ts";
import { eventsV1 } from "../kinds/cluster/event-conversion.ts";

/** What only a resource from a CustomResourceDefinition has. Its id is the definition's name. */
export interface CustomVersion {
  /** Aborts when the definition changes or goes. */
  readonly retired: AbortSignal;
  readonly listKind: string | undefined;
  /** A warning for every request. */
  readonly deprecation: string | undefined;
  /** Both give a copy. A write is judged in its own version, and converted last. */
  toStored(object: KubeObject): KubeObject;
  fromStored(stored: KubeObject): KubeObject;
}

/** One resource in one version, as the server offers it. */
export interface ApiResource extends Resource, ResourceSchema {
  /** Absent for one that takes no body. */
  readonly struct: Struct | undefined;
  readonly rules: KindRules;
  /** Set where this is another face of a stored resource. */
  readonly converted?: { readonly from: ApiResource; readonly conversion: Conversion };
  readonly custom?: CustomVersion;
  /** For a custom resource whose definition is part of the server, and not stored. */
  readonly builtIn?: true;
}

/** The resource whose objects these are. */
export const storedFormOf = (resource: ApiResource): ApiResource => resource.converted?.from ?? resource;

/** A stored object as the resource's rules see it. */
export const asJudged = ({ custom }: ApiResource, stored: KubeObject): KubeObject =>
  custom?.fromStored(stored) ?? stored;

export const hasSubresource = ({ subresources }: ResourceSchema, name: string): boolean =>
  subresources.some((subresource) => subresource.name === name);

/** What is served. Routing, discovery and OpenAPI all read it. */
export class Registry {
  /** In discovery order. */
  private readonly byPath = new Map<string, ApiResource>();
  private readonly preferred = new Map<string, ApiResource>();

  private listed: readonly ApiResource[] | undefined;

  /** The same array until something changes. */
  get resources(): readonly ApiResource[] {
    return (this.listed ??= [...this.byPath.values()]);
  }

  /** A group's preferred version goes first, and a stored resource before its conversions. */
  add(schema: ResourceSchema, struct: Struct | undefined, conversion?: Conversion): void {
    const { kind, plural, namespaced } = schema;
    const named = defineResource(apiVersionOf(schema), kind, plural, namespaced ? "Namespaced" : "Cluster");
    const from = conversion && this.find(conversion.storedAs.apiVersion, conversion.storedAs.plural);
    this.put({
      ...schema,
      ...named,
      struct,
      rules: from?.rules ?? rulesFor(named.id) ?? {},
      converted: from && { from, conversion },
    });
  }

  put(resource: ApiResource): void {
    this.byPath.set(`${resource.apiVersion}/${resource.plural}`, resource);
    if (!this.preferred.has(resource.id)) this.preferred.set(resource.id, resource);
    this.listed = undefined;
  }

  /** Every version of it. */
  remove(id: string): void {
    for (const [path, resource] of this.byPath) if (resource.id === id) this.byPath.delete(path);
    this.preferred.delete(id);
    this.listed = undefined;
  }

  find(apiVersion: string, plural: string): ApiResource | undefined {
    return this.byPath.get(`${apiVersion}/${plural}`);
  }

  /** In its preferred version. */
  byId(id: string): ApiResource | undefined {
    return this.preferred.get(id);
  }

  /** For a resource that the server's own code names. */
  require({ id }: Resource<unknown>): ApiResource {
    const resource = this.byId(id);
    if (!resource) throw new Error(`${id} are not served`);
    return resource;
  }
}

const CONVERSIONS: Readonly<Record<string, Conversion>> = {
  "autoscaling/v1/horizontalpodautoscalers": autoscalingV1,
  "events.k8s.io/v1/events": eventsV1,
};

/** Any answer would be made up: there are no tokens but the one. */
const NOT_SERVED = new Set(["tokenreviews"]);

const metricsResource = (plural: string, kind: string, namespaced: boolean): ResourceSchema => ({
  group: "metrics.k8s.io",
  version: "v1beta1",
  plural,
  singular: "",
  kind,
  namespaced,
  verbs: ["get", "list"],
  shortNames: [],
  categories: [],
  subresources: [],
});

export function builtInRegistry(): Registry {
  const registry = new Registry();
  for (const schema of schemaTable.resources.filter(({ plural }) => !NOT_SERVED.has(plural))) {
    const apiVersion = apiVersionOf(schema);
    registry.add(schema, findKind(apiVersion, schema.kind), CONVERSIONS[`${apiVersion}/${schema.plural}`]);
  }
  registry.add(metricsResource("nodes", "NodeMetrics", false), undefined);
  registry.add(metricsResource("pods", "PodMetrics", true), undefined);
  return registry;
}

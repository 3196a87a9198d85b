import { apiVersionOf, defineResource, type Resource } from "#kube/resources";
import { schemaTable } from "#kube/schema/table";
import type { ResourceSchema } from "#kube/schema/table-format";
import type { KubeObject } from "#kube/types";
import { findKind, type Struct } from "../codec/struct.ts";
import { rulesFor } from "../kinds/index.ts";
import type { Conversion, KindRules } from "../kinds/kind-rules.ts";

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

  /** Adds a built-in resource. Add a group's preferred version first, and a stored resource before its conversions. */
  add(schema: ResourceSchema): ApiResource {
    const { kind, plural, namespaced } = schema;
    const apiVersion = apiVersionOf(schema);
    const named = defineResource(apiVersion, kind, plural, namespaced ? "Namespaced" : "Cluster");
    const converted = this.findConversion(apiVersion, plural);
    const rules = converted?.from.rules ?? rulesFor(named.id) ?? {};
    const resource = { ...schema, ...named, struct: findKind(apiVersion, kind), rules, converted };
    if (!rules.isNotServed) this.put(resource);
    return resource;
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

  private findConversion(apiVersion: string, plural: string): ApiResource["converted"] {
    for (const from of this.preferred.values()) {
      const conversion = from.plural === plural ? from.rules.conversions?.[apiVersion] : undefined;
      if (conversion) return { from, conversion };
    }
    return undefined;
  }
}

export function builtInRegistry(): Registry {
  const registry = new Registry();
  for (const schema of schemaTable.resources) registry.add(schema);
  return registry;
}

import { apiVersionOf, defineResource, type Resource } from "#kube/resources";
import { schemaTable } from "#kube/schema/table";
import type { ResourceSchema } from "#kube/schema/table-format";
import type { KubeObject } from "#kube/types";
import { findKind, type Struct } from "../codec/struct.ts";
import { rulesFor } from "../kinds/index.ts";
import type { Conversion, KindRules } from "../kinds/kind-rules.ts";
import { andThen, type MaybePromise } from "../maybe-promise.ts";

type Warn = (text: string) => void;

/** The extra parts of a resource that comes from a CustomResourceDefinition. Its id is the definition's name. */
export interface CustomVersion {
  /** A signal that aborts when the definition changes or is deleted. */
  readonly retired: AbortSignal;
  readonly listKind: string | undefined;
  /** A warning that every request gets. */
  readonly deprecation: string | undefined;
  /** All the versions of the definition, whether they are served or not. The storage version comes first. */
  readonly versions: readonly ApiResource[];
  /** Returns copies of objects of any version in this one. It waits only if a conversion webhook must be called. */
  convert(objects: readonly KubeObject[], warn?: Warn): MaybePromise<readonly KubeObject[]>;
}

/** A resource in one version, as the server offers it. */
export interface ApiResource extends Resource, ResourceSchema {
  /** The type of its objects. Undefined for a resource that takes no body. */
  readonly struct: Struct | undefined;
  readonly rules: KindRules;
  /** Set if this is another version or group of a stored resource. */
  readonly converted?: { readonly from: ApiResource; readonly conversion: Conversion };
  readonly custom?: CustomVersion;
  /** Set for a custom resource whose definition is part of the server, and is not stored. */
  readonly builtIn?: true;
}

/** Returns the resource under which this one's objects are stored. */
export const storedFormOf = (resource: ApiResource): ApiResource => resource.converted?.from ?? resource;

/** Returns objects as the resource's rules see them: custom resources in its version, and others as they are stored. */
export const inVersionOf = (
  { custom }: ApiResource,
  objects: readonly KubeObject[],
  warn?: Warn,
): MaybePromise<readonly KubeObject[]> => custom?.convert(objects, warn) ?? objects;

export const objectInVersionOf = (
  { custom }: ApiResource,
  object: KubeObject,
  warn?: Warn,
): MaybePromise<KubeObject> =>
  custom ? andThen(custom.convert([object], warn), ([converted = object]) => converted) : object;

/** A write is validated in its own version, and converted last. */
export const inStorageVersion = (
  resource: ApiResource,
  object: KubeObject,
  warn?: Warn,
): MaybePromise<KubeObject> => objectInVersionOf(resource.custom?.versions[0] ?? resource, object, warn);

/** Returns an object as clients see it, for a built-in resource that is stored in another version or group. */
export const inServedForm = ({ apiVersion, converted }: ApiResource, stored: KubeObject): unknown =>
  converted ? converted.conversion.fromStored({ ...stored, apiVersion }) : stored;

export const hasSubresource = ({ subresources }: ResourceSchema, name: string): boolean =>
  subresources.some((subresource) => subresource.name === name);

/** The resources that are served. Routing, discovery and OpenAPI all read it. */
export class Registry {
  /** The resources by `apiVersion/plural`, in discovery order. */
  private readonly byPath = new Map<string, ApiResource>();
  private readonly preferred = new Map<string, ApiResource>();

  private listed: readonly ApiResource[] | undefined;

  /** All resources. The same array is returned until something changes. */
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
    this.put(resource);
    return resource;
  }

  put(resource: ApiResource): void {
    this.byPath.set(`${resource.apiVersion}/${resource.plural}`, resource);
    if (!this.preferred.has(resource.id)) this.preferred.set(resource.id, resource);
    this.listed = undefined;
  }

  /** Removes every version of a resource. */
  remove(id: string): void {
    for (const [path, resource] of this.byPath) if (resource.id === id) this.byPath.delete(path);
    this.preferred.delete(id);
    this.listed = undefined;
  }

  find(apiVersion: string, plural: string): ApiResource | undefined {
    return this.byPath.get(`${apiVersion}/${plural}`);
  }

  /** Returns the other versions and groups in which the same objects, or that subresource of theirs, are served. */
  equivalentsOf(resource: ApiResource, subresource: string): readonly ApiResource[] {
    const stored = storedFormOf(resource);
    if (!resource.custom && !stored.rules.conversions) return [];
    const all = resource.custom?.versions ?? this.resources.filter((each) => storedFormOf(each) === stored);
    return all.filter(
      (each) =>
        each.apiVersion !== resource.apiVersion && (!subresource || hasSubresource(each, subresource)),
    );
  }

  /** Finds a resource in its preferred version. */
  byId(id: string): ApiResource | undefined {
    return this.preferred.get(id);
  }

  /** Finds a resource that the server's own code names, and throws if it is not served. */
  require({ id }: Pick<Resource<unknown>, "id">): ApiResource {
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

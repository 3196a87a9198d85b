import { groupBy } from "#base/collections";
import { groupOf } from "#kube/resources";
import { unlessEmpty } from "#kube/stored-form";
import type { DiscoveredResource, RemoteApi } from "../aggregation/remote-api.ts";
import type { AggregatedGroup } from "../core/aggregator.ts";
import type { ApiResource } from "../registry/registry.ts";

export const AGGREGATED_TYPE = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

export const acceptsAggregated = (accept: string): boolean =>
  accept.split(",").some((range) => {
    const parts = range.split(";").map((part) => part.trim());
    return AGGREGATED_TYPE.split(";").every((part) => parts.includes(part));
  });

const distinct = (values: readonly string[]): string[] => [...new Set(values)];

export const groupVersionsOf = (resources: readonly ApiResource[]): string[] =>
  distinct(resources.map(({ apiVersion }) => apiVersion));

export const pathOf = (apiVersion: string): string => `${groupOf(apiVersion) ? "apis" : "api"}/${apiVersion}`;

/** The contents of discovery. */
export interface ServedApis {
  readonly resources: readonly ApiResource[];
  /** An aggregated group has no resources here, because it lists them itself when asked. */
  readonly aggregatedGroups: readonly Pick<AggregatedGroup, "name" | "versions">[];
  readonly remoteApis: readonly RemoteApi[];
}

const byGroupPriority = (
  { apiService: { spec: a } }: RemoteApi,
  { apiService: { spec: b } }: RemoteApi,
): number => b.groupPriorityMinimum - a.groupPriorityMinimum;

const namedGroupsOf = ({ resources, aggregatedGroups, remoteApis }: ServedApis): string[] =>
  distinct([
    ...resources.map(({ group }) => group),
    ...aggregatedGroups.map(({ name }) => name),
    ...remoteApis.toSorted(byGroupPriority).map(({ group }) => group),
  ]).filter(Boolean);

/** The `versionPriority` that Kubernetes gives the versions of a CustomResourceDefinition. */
const LOCAL_VERSION_PRIORITY = 100;

/** The stages of a version, least stable first. A stable version has none. */
const STABILITY_ORDER = ["alpha", "beta", undefined];

/** Orders versions: stable before beta before alpha, each newest first, and then any other names. */
function byPreference(a: string, b: string): number {
  const rank = (version: string): number => {
    const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
    const stability = STABILITY_ORDER.indexOf(stage) + 1;
    return major ? stability * 1e12 + Number(major) * 1e6 + Number(minor) : 0;
  };
  return rank(b) - rank(a) || (a < b ? -1 : 1);
}

function versionsIn(
  { resources, aggregatedGroups, remoteApis }: ServedApis,
  group: string,
): readonly string[] {
  const remotes = remoteApis.filter((remote) => remote.group === group);
  const priorityOf = (version: string): number =>
    remotes.find((remote) => remote.version === version)?.apiService.spec.versionPriority ??
    LOCAL_VERSION_PRIORITY;
  const versions = [...resources.filter((resource) => resource.group === group), ...remotes].map(
    ({ version }) => version,
  );
  return (
    aggregatedGroups.find(({ name }) => name === group)?.versions ??
    distinct(versions).sort((a, b) => priorityOf(b) - priorityOf(a) || byPreference(a, b))
  );
}

/** Upstream: `ConvertGroupVersionIntoToDiscovery` in staging/src/k8s.io/apiserver/pkg/endpoints/installer.go. */
function remoteVersion({ version, discovered }: RemoteApi): unknown {
  const kindOf = ({
    group = "",
    version: own = "",
    kind = "",
  }: Partial<DiscoveredResource> = {}): unknown => ({ group, version: own, kind });
  const byParent = groupBy(discovered ?? [], ({ name }) => name.split("/")[0]);
  const resources = [...byParent].map(([resource, entries]) => {
    // A metrics adapter lists subresources whose parent it does not serve.
    const parent = entries.find(({ name }) => name === resource);
    const subresources = entries
      .filter((entry) => entry !== parent)
      .map((entry) => ({
        subresource: entry.name.replace(/^[^/]*\//, ""),
        responseKind: kindOf(entry),
        verbs: entry.verbs,
      }));
    return {
      resource,
      responseKind: kindOf(parent),
      scope: (parent ?? entries[0]).namespaced ? "Namespaced" : "Cluster",
      singularResource: parent?.singularName ?? "",
      verbs: parent?.verbs ?? [],
      shortNames: parent?.shortNames,
      categories: parent?.categories,
      subresources: unlessEmpty(subresources),
    };
  });
  return { version, resources: unlessEmpty(resources), freshness: discovered ? "Current" : "Stale" };
}

function aggregatedVersion({ resources, remoteApis }: ServedApis, group: string, version: string): unknown {
  const isIn = (each: ApiResource | RemoteApi): boolean => each.group === group && each.version === version;
  const remote = remoteApis.find(isIn);
  return remote
    ? remoteVersion(remote)
    : { version, resources: resources.filter(isIn).map(aggregatedResource), freshness: "Current" };
}

function aggregatedResource(resource: ApiResource): unknown {
  const { group, version, kind } = resource;
  return {
    resource: resource.plural,
    responseKind: { group, version, kind },
    scope: resource.namespaced ? "Namespaced" : "Cluster",
    singularResource: resource.singular,
    verbs: resource.verbs,
    shortNames: unlessEmpty(resource.shortNames),
    categories: unlessEmpty(resource.categories),
    subresources: unlessEmpty(
      resource.subresources.map(({ name, verbs, ...responseKind }) => ({
        subresource: name,
        responseKind,
        verbs,
      })),
    ),
  };
}

/** Returns the aggregated discovery document of `/api` or `/apis`. */
export function aggregatedDiscovery(path: string, served: ServedApis): unknown {
  return {
    kind: "APIGroupDiscoveryList",
    apiVersion: "apidiscovery.k8s.io/v2",
    metadata: {},
    items: (path === "/api" ? [""] : namedGroupsOf(served)).map((group) => ({
      metadata: { name: group || undefined },
      versions: versionsIn(served, group).map((version) => aggregatedVersion(served, group, version)),
    })),
  };
}

function legacyGroup(served: ServedApis, name: string): object {
  const versions = versionsIn(served, name).map((version) => ({
    groupVersion: `${name}/${version}`,
    version,
  }));
  return { name, versions, preferredVersion: versions[0] };
}

function legacyResources(resource: ApiResource): unknown[] {
  const { plural, singular, namespaced, kind, verbs } = resource;
  const shortNames = unlessEmpty(resource.shortNames);
  const categories = unlessEmpty(resource.categories);
  return [
    { name: plural, singularName: singular, namespaced, kind, verbs, shortNames, categories },
    ...resource.subresources.map(({ name, group, version, ...rest }) => ({
      name: `${plural}/${name}`,
      singularName: "",
      namespaced,
      ...(group !== resource.group && { group, version }),
      ...rest,
    })),
  ];
}

/** Returns the unaggregated discovery document at a path, or undefined if there is none. */
export function legacyDiscovery(path: string, served: ServedApis): unknown {
  const groups = namedGroupsOf(served);
  if (path === "/api") {
    return { kind: "APIVersions", versions: versionsIn(served, ""), serverAddressByClientCIDRs: [] };
  }
  if (path === "/apis") {
    return {
      kind: "APIGroupList",
      apiVersion: "v1",
      groups: groups.map((name) => legacyGroup(served, name)),
    };
  }
  const group = groups.find((name) => path === `/apis/${name}`);
  if (group) return { kind: "APIGroup", apiVersion: "v1", ...legacyGroup(served, group) };

  const members = served.resources.filter(({ apiVersion }) => path === `/${pathOf(apiVersion)}`);
  const groupVersion = members[0]?.apiVersion;
  return (
    groupVersion && {
      kind: "APIResourceList",
      apiVersion: "v1",
      groupVersion,
      resources: members.flatMap(legacyResources),
    }
  );
}

// The way in for the APIs that run in this process but are not part of the core, such as the metrics APIs.
// Upstream: staging/src/k8s.io/kube-aggregator/pkg/apiserver/apiserver.go.
import type { ResourceSchema } from "#kube/schema/table-format";
import type { RemoteApis } from "../aggregation/remote-apis.ts";
import { noSuchPath } from "../errors/api-errors.ts";
import { decodeSegment } from "./path-segment.ts";
import type { ListComputed } from "./reads.ts";

/** A read-only resource whose objects are computed on request. The core adds discovery, selectors and tables. */
export interface ComputedResource {
  readonly schema: ResourceSchema;
  readonly list: ListComputed;
}

/** An API group that answers every GET under its versions itself, including its list of resources. */
export interface AggregatedGroup {
  readonly name: string;
  /** The preferred version comes first. */
  readonly versions: readonly string[];
  /** `path` holds the decoded segments after the version. */
  get(version: string, path: readonly string[], query: URLSearchParams): Promise<object>;
}

export interface AggregatedApi {
  readonly resources?: readonly ComputedResource[];
  readonly groups?: readonly AggregatedGroup[];
}

/** Routes requests to the aggregated groups. */
export class Aggregator {
  constructor(
    private readonly builtIn: readonly AggregatedGroup[],
    private readonly remoteApis: RemoteApis,
  ) {}

  /** An APIService for any version of a group takes over the whole group, so that two adapters never mix. */
  get groups(): readonly AggregatedGroup[] {
    return this.builtIn.filter(({ name }) => !this.remoteApis.all.some(({ group }) => group === name));
  }

  serves(path: string): boolean {
    return this.groupOf(path) !== undefined;
  }

  async get(path: string, query: URLSearchParams): Promise<object> {
    const group = this.groupOf(path);
    if (!group) throw noSuchPath();
    const [version = "", ...rest] = path.split("/").slice(3).map(decodeSegment);
    return group.get(version, rest, query);
  }

  private groupOf(path: string): AggregatedGroup | undefined {
    const [, root, name, version = ""] = path.split("/", 4);
    if (root !== "apis") return undefined;
    return this.groups.find((group) => group.name === name && group.versions.includes(version));
  }
}

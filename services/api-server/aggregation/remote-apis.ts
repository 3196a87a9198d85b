import { findCondition } from "#kube/conditions";
import { apiServices } from "#kube/resources";
import { schemaTable } from "#kube/schema/table";
import { BACKEND_SKIPPED } from "#kube/backend-events";
import type { APIService } from "#kube/types";
import type { Collection } from "../storage/collection.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import { RemoteApi, type DiscoveredResource, type RemoteDeps } from "./remote-api.ts";

/** Whether requests stay here. No APIService can take a built-in group version away. */
export const isLocal = ({ spec: { service, group = "", version } }: APIService): boolean =>
  !service ||
  !group ||
  schemaTable.resources.some((each) => each.group === group && each.version === version);

const isSkipped = ({ status }: APIService): boolean =>
  findCondition(status.conditions, "Available")?.reason === BACKEND_SKIPPED;

const byPriority = ({ apiService: { spec: a } }: RemoteApi, { apiService: { spec: b } }: RemoteApi): number =>
  b.versionPriority - a.versionPriority;

/** The group versions that stored APIServices hand to other servers. */
export class RemoteApis {
  private readonly stored: Collection;
  /** By the name of the APIService. */
  private readonly discovered = new Map<string, readonly DiscoveredResource[] | undefined>();
  private listed: readonly RemoteApi[] | undefined;

  constructor(
    cache: Pick<WatchCache, "collection">,
    readonly deps: RemoteDeps,
  ) {
    this.stored = cache.collection(apiServices.id);
    this.stored.watch(({ entry, deleted }) => {
      if (deleted) this.discovered.delete(entry.key);
      this.listed = undefined;
    });
  }

  /** The versions of a group are in the order of their `versionPriority`. */
  get all(): readonly RemoteApi[] {
    return (this.listed ??= (this.stored.objects.list() as APIService[])
      .filter((apiService) => !isLocal(apiService) && !isSkipped(apiService))
      .map(
        (apiService) => new RemoteApi(apiService, this.discovered.get(apiService.metadata.name), this.deps),
      )
      .sort(byPriority));
  }

  /** Finds the API that a path such as `/apis/GROUP/VERSION/…` belongs to. */
  atPath(path: string): RemoteApi | undefined {
    return this.all.find(({ apiVersion }) => `${path}/`.startsWith(`/apis/${apiVersion}/`));
  }

  setDiscovered(name: string, resources: readonly DiscoveredResource[] | undefined): void {
    this.discovered.set(name, resources);
    this.listed = undefined;
  }
}

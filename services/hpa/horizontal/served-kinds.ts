import type { ApiClient } from "#component/api-client";
import { groupOf, servedResources, type ServedResource } from "#kube/resources";

/** Maps a reference's group and kind to the resource that the API server serves, as a RESTMapper does. */
export class ServedKinds {
  private served: readonly ServedResource[] = [];

  constructor(private readonly api: ApiClient) {}

  async resourceOf(
    { apiVersion = "", kind }: { readonly apiVersion?: string; readonly kind: string },
    subresource?: string,
  ): Promise<ServedResource> {
    const group = groupOf(apiVersion);
    const find = (): ServedResource | undefined =>
      this.served.find((resource) => resource.kind === kind && groupOf(resource.apiVersion) === group);
    const suits = (resource: ServedResource | undefined): boolean =>
      resource !== undefined && (!subresource || resource.subresources.includes(subresource));
    // A custom kind may have come, or gained its scale, since the last look.
    if (!suits(find())) this.served = await this.api.list(servedResources);
    const resource = find();
    if (!resource) throw new Error(`no matches for kind "${kind}" in group "${group}"`);
    if (!suits(resource)) throw new Error("the server could not find the requested resource");
    return resource;
  }
}

import type { ApiClient } from "#kit/api-client";
import type { ObjectName } from "#kube/meta";
import { groupOf, servedResources, type ServedResource } from "#kube/resources";
import type { HorizontalPodAutoscaler, Scale } from "#kube/types";

const nameOf = ({ metadata, spec }: HorizontalPodAutoscaler): ObjectName => ({
  namespace: metadata.namespace,
  name: spec.scaleTargetRef.name,
});

/** Reads and sets the scale of whatever an autoscaler points at. */
export class Targets {
  private served: readonly ServedResource[] = [];

  constructor(private readonly api: ApiClient) {}

  async getScale(hpa: HorizontalPodAutoscaler): Promise<Scale> {
    return this.api.getSubresource(await this.resourceOf(hpa), nameOf(hpa), "scale");
  }

  /** A patch, so that a change to the target's status meanwhile is no conflict. */
  async setReplicas(hpa: HorizontalPodAutoscaler, replicas: number): Promise<void> {
    await this.api.patch(
      await this.resourceOf(hpa),
      nameOf(hpa),
      { spec: { replicas } },
      { subresource: "scale" },
    );
  }

  private async resourceOf({ spec }: HorizontalPodAutoscaler): Promise<ServedResource> {
    const { apiVersion = "", kind } = spec.scaleTargetRef;
    const group = groupOf(apiVersion);
    const find = (): ServedResource | undefined =>
      this.served.find((resource) => resource.kind === kind && groupOf(resource.apiVersion) === group);
    // A custom kind may have come, or gained its scale, since the last look.
    if (!find()?.subresources.includes("scale")) this.served = await this.api.list(servedResources);
    const resource = find();
    if (!resource) throw new Error(`no matches for kind "${kind}" in group "${group}"`);
    if (!resource.subresources.includes("scale"))
      throw new Error("the server could not find the requested resource");
    return resource;
  }
}

import type { ApiClient } from "#component/api-client";
import type { ObjectName } from "#kube/meta";
import type { ServedResource } from "#kube/resources";
import type { HorizontalPodAutoscaler, Scale } from "#kube/types";
import { ServedKinds } from "./served-kinds.ts";

const nameOf = ({ metadata, spec }: HorizontalPodAutoscaler): ObjectName => ({
  namespace: metadata.namespace,
  name: spec.scaleTargetRef.name,
});

/** Reads and sets the scale of whatever an autoscaler points at. */
export class Targets {
  private readonly kinds: ServedKinds;

  constructor(private readonly api: ApiClient) {
    this.kinds = new ServedKinds(api);
  }

  async getScale(hpa: HorizontalPodAutoscaler): Promise<Scale> {
    return this.api.getSubresource(await this.resourceOf(hpa), nameOf(hpa), "scale");
  }

  /** Scales the target. It uses a patch, so that a concurrent change to the target's status is no conflict. */
  async setReplicas(hpa: HorizontalPodAutoscaler, replicas: number): Promise<void> {
    await this.api.patch(
      await this.resourceOf(hpa),
      nameOf(hpa),
      { spec: { replicas } },
      { subresource: "scale" },
    );
  }

  private resourceOf({ spec }: HorizontalPodAutoscaler): Promise<ServedResource> {
    return this.kinds.resourceOf(spec.scaleTargetRef, "scale");
  }
}

import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import type { KubeApi } from "#driver/kube-api";
import { deploymentAvailable } from "#driver/readiness";
import { packageFile } from "#host/package-files";
import { readYamlFile } from "#input/yaml-file";
import { isAlreadyExists } from "#kube/api-error";
import { deployments, horizontalPodAutoscalers, namespaces, services, type Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";

export const SAMPLE = { namespace: "demo", name: "web" } as const;

const RESOURCES: readonly Resource[] = [namespaces, deployments, services, horizontalPodAutoscalers];

/** Creates what is missing of the sample app, and leaves the rest as the user has made it. */
export async function deploySample(api: KubeApi, clock: Clock): Promise<void> {
  let deployedNow = false;
  for (const { value, locate } of readYamlFile(packageFile("deploy", "sample-app.yaml"))) {
    const object = value as KubeObject;
    const resource = RESOURCES.find(({ kind }) => kind === object.kind);
    if (!resource) throw new UserError(`${locate(["kind"])}: apply a ${object.kind} with kubectl instead`);
    try {
      await api.create(resource, object);
      deployedNow ||= resource === deployments;
    } catch (error) {
      if (!isAlreadyExists(error)) throw error;
    }
  }
  if (deployedNow) await deploymentAvailable(api, SAMPLE, clock);
}

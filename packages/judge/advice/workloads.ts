// Reads workloads as the API server stores them, with their related objects, and builds patches for them.
import type { KubeApi } from "#driver/kube-api";
import { noneIfNotServed } from "#kube/api-error";
import {
  scaledJobs,
  scaledObjects,
  scales,
  type Scalable,
  type ScaledJob,
  type ScaledObject,
} from "#kube/keda/objects";
import { isWellFormed } from "#kube/keda/shape";
import * as resources from "#kube/resources";
import { hasLabels, matchesSelector } from "#kube/selectors";
import type {
  CronJob,
  Deployment,
  HorizontalPodAutoscaler,
  KubeObject,
  Labels,
  PersistentVolumeClaim,
  PodDisruptionBudget,
  PodSpec,
  Service,
} from "#kube/types";
import { idOf, type Patch, type RecordedPod, type Timeline } from "#record/record";

const KINDS: readonly resources.Resource<KubeObject>[] = [
  resources.deployments,
  resources.statefulSets,
  resources.daemonSets,
  resources.replicaSets,
  resources.replicationControllers,
  resources.jobs,
  resources.cronJobs,
  scaledJobs,
  resources.pods,
];

export const POD_MAKING_KINDS: readonly string[] = KINDS.map(({ kind }) => kind);

export interface Workload {
  /** The workload's id in the timeline. */
  readonly id: string;
  /** The workload's name as a step would write it. */
  readonly target: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly object: KubeObject;
  readonly podSpec: PodSpec;
  readonly podLabels: Labels;
  readonly autoscaler?: HorizontalPodAutoscaler;
  /** If set, it owns `autoscaler`, and would undo any change to that or to `spec.replicas`. */
  readonly scaledObject?: ScaledObject;
  readonly budgets: readonly PodDisruptionBudget[];
  /** The Services that select the workload's pods. */
  readonly services: readonly Service[];
  /** The claims that the pod template names. */
  readonly claims: readonly PersistentVolumeClaim[];
}

/** Workloads by id. */
export type Workloads = ReadonlyMap<string, Workload>;

export const selectsPods = ({ spec: { selector = {}, type } }: Service): boolean =>
  type !== "ExternalName" && Object.keys(selector).length > 0;

function templateOf(kind: string, object: KubeObject): Deployment["spec"]["template"] | undefined {
  if (kind === "Pod") return object;
  if (kind === "ScaledJob") return (object as ScaledJob).spec.jobTargetRef.template;
  return kind === "CronJob"
    ? (object as CronJob).spec.jobTemplate.spec?.template
    : (object as Deployment).spec.template;
}

interface WorkloadSource {
  readonly api: Pick<KubeApi, "list">;
  /** `shorten` turns an id into the name that a step would use. */
  readonly names: { shorten(id: string): string };
}

/** Reads every object that makes pods, except those that a built-in controller made. */
export async function readWorkloads({ api, names }: WorkloadSource): Promise<Workloads> {
  const listWellFormed = async <T extends Scalable>(resource: resources.Resource<T>): Promise<T[]> =>
    (await api.list(resource).catch(noneIfNotServed)).filter(isWellFormed);
  const [autoscalers, scalers, budgets, services, claims, ...lists] = await Promise.all([
    api.list(resources.horizontalPodAutoscalers),
    listWellFormed(scaledObjects),
    api.list(resources.podDisruptionBudgets),
    api.list(resources.services),
    api.list(resources.persistentVolumeClaims),
    ...KINDS.map((resource) => (resource === scaledJobs ? listWellFormed(scaledJobs) : api.list(resource))),
  ]);
  const workloads = KINDS.flatMap(({ apiVersion, kind }, at) =>
    (lists[at] ?? [])
      .filter(
        ({ metadata }) => !metadata.ownerReferences?.some((owner) => POD_MAKING_KINDS.includes(owner.kind)),
      )
      .map((object): Workload => {
        const { name, namespace } = object.metadata;
        const { metadata: { labels = {} } = {}, spec: podSpec = { containers: [] } } =
          templateOf(kind, object) ?? {};
        const inNamespace = <T extends KubeObject>(all: readonly T[]): T[] =>
          all.filter(({ metadata }) => metadata.namespace === namespace);
        const id = idOf(kind, object.metadata);
        return {
          id,
          target: names.shorten(id),
          apiVersion,
          kind,
          object,
          podSpec,
          podLabels: labels,
          autoscaler: inNamespace(autoscalers).find(
            ({ spec: { scaleTargetRef } }) => scaleTargetRef.kind === kind && scaleTargetRef.name === name,
          ),
          scaledObject: inNamespace(scalers).find((each) => scales(each, kind, name)),
          budgets: inNamespace(budgets).filter(({ spec }) => matchesSelector(spec.selector, labels)),
          services: inNamespace(services).filter(
            (each) => selectsPods(each) && hasLabels(each.spec.selector, labels),
          ),
          claims: inNamespace(claims).filter(({ metadata }) =>
            podSpec.volumes?.some(
              ({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName === metadata.name,
            ),
          ),
        };
      }),
  );
  return new Map(workloads.map((workload) => [workload.id, workload]));
}

export const podsOfWorkload = ({ pods }: Timeline, { id }: Pick<Workload, "id">): RecordedPod[] =>
  pods.filter((pod) => (pod.workload ?? pod.id) === id);

/** A workload's spec, for reading the fields that Deployments, StatefulSets and DaemonSets share. */
export const specOf = ({ object }: Workload): Deployment["spec"] => (object as Deployment).spec;

export const patchOf = (
  { apiVersion, kind }: { readonly apiVersion: string; readonly kind: string },
  { metadata: { namespace, name } }: Pick<KubeObject, "metadata">,
  patch: object,
): Patch => ({ apiVersion, kind, namespace, name, patch });

export const specPatch = (workload: Workload, spec: object): Patch =>
  patchOf(workload, workload.object, { spec });

export function podSpecPatch(workload: Workload, spec: object): Patch {
  if (workload.kind === "Pod") return specPatch(workload, spec);
  const template = { template: { spec } };
  return specPatch(workload, workload.kind === "CronJob" ? { jobTemplate: { spec: template } } : template);
}

/** The part of a pod spec that changes one container, which may be a sidecar. */
export function containerPart({ podSpec }: Workload, name: string, fields: object): object {
  const list = podSpec.initContainers?.some((each) => each.name === name) ? "initContainers" : "containers";
  return { [list]: [{ name, ...fields }] };
}

export const containerPatch = (workload: Workload, name: string, fields: object): Patch =>
  podSpecPatch(workload, containerPart(workload, name, fields));

/**
 * Names a container in advice. Equal advice for several workloads is merged, so the name is given only if there are
 * several containers.
 */
export const containerWords = ({ podSpec }: Workload, name: string): string =>
  podSpec.containers.length + (podSpec.initContainers?.length ?? 0) > 1
    ? `container ${name}`
    : "its container";

// Facts about a workload that follow from all the manifests and from the cluster.
import { configOf } from "#cluster-file/schema";
import { resolveImage } from "#images/resolve";
import type { Workload, Workloads } from "#judge/advice/workloads";
import { allContainers } from "#kube/pods";
import type { ConfigMap, Container, KubeObject, Node, Service, StorageClass } from "#kube/types";
import type { ImageStoreLocation } from "#protocol/settings/image-store";
import { namesService, envAndArgsOf } from "#kube/mentions";
import type { CheckPlan } from "../model/check-plan.ts";

export interface Environment {
  readonly plan: Pick<CheckPlan, "manifests" | "notTried" | "cluster">;
  readonly workloads: Workloads;
  readonly nodes: readonly Node[];
  readonly classes: readonly StorageClass[];
  readonly imageStore?: ImageStoreLocation;
  /** Set only for an external cluster. False if every container runs its own image. */
  readonly runsStandIns?: boolean;
}

interface Rbac extends KubeObject {
  readonly rules?: readonly { readonly resources?: readonly string[]; readonly verbs: readonly string[] }[];
  readonly roleRef?: { readonly kind: string; readonly name: string };
  readonly subjects?: readonly {
    readonly kind: string;
    readonly name: string;
    readonly namespace?: string;
  }[];
}

export const objectsOf = <T = KubeObject>({ plan }: Environment, ...kinds: string[]): T[] =>
  plan.manifests.flatMap(({ resource, object }) => (kinds.includes(resource.kind) ? [object as T] : []));

/** The objects of custom kinds, which only an operator would act on. */
export function customObjectsOf({ plan }: Pick<Environment, "plan">): KubeObject[] {
  const defined = plan.manifests.flatMap(({ resource, object }) =>
    resource.kind === "CustomResourceDefinition"
      ? ((object as { spec?: { names?: { kind?: string } } }).spec?.names?.kind ?? [])
      : [],
  );
  return [
    ...plan.notTried.flatMap(({ object }) => object ?? []),
    ...plan.manifests.flatMap(({ resource, object }) => (defined.includes(resource.kind) ? [object] : [])),
  ];
}

/** The stand-in's settings if it runs in the container's place; undefined for a real program. */
export function standInSettingsOf(
  { plan, imageStore, runsStandIns = true }: Pick<Environment, "plan" | "imageStore" | "runsStandIns">,
  { image = "", env = [] }: Container,
): { listens: boolean } | undefined {
  const resolution = resolveImage(image, { ...configOf("", plan.cluster, "none"), imageStore });
  if (resolution.type !== "stand-in" || !runsStandIns) return undefined;
  return {
    listens:
      resolution.settings.listens !== undefined || env.some(({ name }) => name === "KUBEDRILL_LISTENS"),
  };
}

/** Whether the image runs as a stand-in to which the cluster file gives no profile. */
export function isPlainStandIn(
  { plan, imageStore }: Pick<Environment, "plan" | "imageStore">,
  image: string,
): boolean {
  const resolution = resolveImage(image, { ...configOf("", plan.cluster, "none"), imageStore });
  return resolution.type === "stand-in" && Object.keys(resolution.settings).length === 0;
}

export const hasStandIn = (environment: Environment, { podSpec }: Workload): boolean =>
  allContainers(podSpec).some((container) => standInSettingsOf(environment, container));

/** Whether the manifests' RBAC rules give the workload's ServiceAccount one of these verbs on the resource. */
export function mayDo(
  environment: Environment,
  { podSpec, object }: Workload,
  verbs: readonly string[],
  resource: string,
): boolean {
  const roles = objectsOf<Rbac>(environment, "Role", "ClusterRole");
  const isItsAccount = ({
    kind,
    name,
    namespace = object.metadata.namespace,
  }: NonNullable<Rbac["subjects"]>[number]): boolean =>
    kind === "ServiceAccount" &&
    name === (podSpec.serviceAccountName ?? "default") &&
    namespace === object.metadata.namespace;
  return objectsOf<Rbac>(environment, "RoleBinding", "ClusterRoleBinding")
    .filter(({ subjects }) => subjects?.some(isItsAccount))
    .flatMap(({ roleRef }) =>
      roles.filter(({ kind, metadata }) => kind === roleRef?.kind && metadata.name === roleRef?.name),
    )
    .flatMap(({ rules = [] }) => rules)
    .some(
      (rule) =>
        rule.resources?.some((each) => each === resource || each === "*") &&
        rule.verbs.some((verb) => verb === "*" || verbs.includes(verb)),
    );
}

/** The Services, other than the workload's own, that its variables, arguments or ConfigMaps name as a host. */
export function servicesNamedBy(
  environment: Environment,
  { podSpec, object, services }: Workload,
): Service[] {
  const { namespace } = object.metadata;
  const template = JSON.stringify(podSpec);
  const configs = objectsOf<ConfigMap>(environment, "ConfigMap")
    .filter(
      ({ metadata }) => metadata.namespace === namespace && template.includes(JSON.stringify(metadata.name)),
    )
    .flatMap(({ data = {} }) => Object.entries(data).map(([key, value]) => `${key}=${value}`));
  const settings = [...envAndArgsOf(podSpec), ...configs];
  return objectsOf<Service>(environment, "Service").filter(
    ({ metadata }) =>
      !services.some(
        (own) => own.metadata.name === metadata.name && own.metadata.namespace === metadata.namespace,
      ) && namesService(settings, namespace, metadata),
  );
}

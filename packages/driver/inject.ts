import { messageOf, UserError } from "#base/errors";
import { isTerminating } from "#kube/meta";
import { containerStatusesOf } from "#kube/pods";
import { daemonSets, deployments, pods, statefulSets, type Resource } from "#kube/resources";
import { formatSelector } from "#kube/selectors";
import type { DaemonSet, Deployment, Pod, StatefulSet } from "#kube/types";
import type { Injection } from "#protocol/messages/faults";
import type { ClusterControl } from "./cluster-control.ts";
import type { KubeApi } from "./kube-api.ts";

const WORKLOADS: readonly (readonly [RegExp, Resource<Deployment | StatefulSet | DaemonSet>])[] = [
  [/^deploy(ments?)?$/, deployments],
  [/^(sts|statefulsets?)$/, statefulSets],
  [/^(ds|daemonsets?)$/, daemonSets],
];

export interface InjectRequest {
  readonly namespace: string;
  /** `pod/NAME`, or a workload such as `deploy/NAME`. */
  readonly target: string;
  readonly fault: Injection;
  /** The one container to affect. By default, all of a pod's containers. */
  readonly container?: string;
  /** How many pods to affect. By default, all of a workload's running pods. */
  readonly count?: number;
}

async function podsOf({ namespace, target }: InjectRequest, api: KubeApi): Promise<Pod[]> {
  const [, kind = "", name = ""] = /^([a-z]+)\/([a-z0-9][a-z0-9.-]*)$/.exec(target) ?? [];
  if (/^po(ds?)?$/.test(kind)) return [await api.get(pods, { namespace, name })];
  const resource = WORKLOADS.find(([spelling]) => spelling.test(kind))?.[1];
  if (!resource)
    throw new UserError(`${JSON.stringify(target)} must be pod/NAME, deploy/NAME, sts/NAME or ds/NAME`);
  const { spec } = await api.get(resource, { namespace, name });
  const query = { labelSelector: formatSelector(spec.selector) };
  return (await api.listing(pods, namespace, undefined, query)).items.filter((pod) => !isTerminating(pod));
}

/**
 * Applies a fault to running containers, and gives their pods' names. The fault lasts until it is cleared or they end.
 */
export async function inject(
  request: InjectRequest,
  api: KubeApi,
  control: ClusterControl,
): Promise<string[]> {
  const { target, fault, container, count } = request;
  const running = (await podsOf(request, api)).filter((pod) =>
    containerStatusesOf(pod).some(({ state }) => state?.running),
  );
  if (running.length < (count ?? 1)) {
    throw new UserError(
      `${target} has ${running.length === 0 ? "no" : `only ${running.length}`} running pods`,
    );
  }
  const chosen = running.slice(0, count);
  const outcomes = await Promise.allSettled(
    chosen.map(({ metadata, spec }) =>
      control.injectIntoPod(spec.nodeName ?? "", { podUid: metadata.uid, container, fault }),
    ),
  );
  const names = chosen.map(({ metadata }) => metadata.name);
  const injected = names.filter((_, index) => outcomes[index]?.status === "fulfilled");
  if (injected.length > 0) await control.note(`inject ${fault.type}`, `${target} in ${request.namespace}`);
  const failures = outcomes.flatMap((outcome, index) =>
    outcome.status === "rejected" ? [`pod ${names[index]}: ${messageOf(outcome.reason)}`] : [],
  );
  if (failures.length === 0) return injected;
  throw new UserError(
    [...failures, ...(injected.length > 0 ? [`It did reach ${injected.join(", ")}.`] : [])].join("\n"),
  );
}

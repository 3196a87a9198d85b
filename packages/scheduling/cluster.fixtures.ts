import { aNode, aPod } from "#kube/objects.fixtures";
import { ClusterState } from "./state/cluster-state.ts";
import { podInfoOf } from "./state/pod-info.ts";

export const HOST = "kubernetes.io/hostname";
export const ZONE = "topology.kubernetes.io/zone";
export const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
export const PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution";

/** A node with 2 CPUs and 4Gi allocatable, unless `room` says otherwise. */
export function node(name, { zone, labels, room, images, ...spec } = {}) {
  return aNode(name, {
    metadata: { labels: { [HOST]: name, ...(zone && { [ZONE]: zone }), ...labels } },
    spec,
    status: { allocatable: { cpu: "2", memory: "4Gi", pods: "110", ...room }, images },
  });
}

export const container = (requests, more = {}) => ({
  name: "app",
  image: "app:1",
  resources: { requests },
  ...more,
});

export function pod(
  name,
  { on, app, cpu, requests = cpu && { cpu }, ports, metadata, status, ...spec } = {},
) {
  return aPod(name, {
    metadata: { ...(app && { labels: { app } }), ...metadata },
    spec: { nodeName: on, containers: [container(requests, { ports })], ...spec },
    status,
  });
}

export const selecting = (app, topologyKey, more = {}) => ({
  labelSelector: { matchLabels: { app } },
  topologyKey,
  ...more,
});
export const near = (...terms) => ({ podAffinity: { [REQUIRED]: terms } });
export const awayFrom = (...terms) => ({ podAntiAffinity: { [REQUIRED]: terms } });
export const spread = (app, topologyKey, more = {}) =>
  selecting(app, topologyKey, { maxSkew: 1, whenUnsatisfiable: "DoNotSchedule", ...more });

export function stateOf({ nodes = [], pods = [], nominatedPods = [], lookups = {} } = {}) {
  const state = new ClusterState({
    namespaceLabels: () => undefined,
    siblingSelector: () => ({}),
    budgets: () => [],
    ...lookups,
  });
  for (const each of nodes) state.setNode(each);
  for (const each of pods) state.place(podInfoOf(each), each.spec.nodeName);
  for (const each of nominatedPods) state.nominate(podInfoOf(each), each.status.nominatedNodeName);
  return state;
}

// Checks that once faults stop, every workload converges, and the running processes match the stored pods.
import { conditionOf, isLive, isReady, nameOf } from "../../support/objects.ts";
import { podsOn, shortagesOf } from "./placement.ts";

const versionOf = ({ metadata }) => metadata.annotations?.version;
const hasRoomFor = (pod, node, pods) => shortagesOf(node, [...podsOn(node, pods), pod]).length === 0;
/** Only a pod of the lowest priority may wait, and only while no node has room. */
const mayStayPending = (pod, { nodes, pods }) =>
  !pod.spec.nodeName && pod.spec.priority < 0 && !nodes.some((node) => hasRoomFor(pod, node, pods));

function workloadProblems({ kind, metadata, spec, status }, { nodes, pods }) {
  const own = pods.filter((pod) => pod.metadata.labels.app === metadata.name);
  const ready = own.filter(isReady).length;
  const wanted = kind === "DaemonSet" ? nodes.length : spec.replicas;
  const reported = status.numberReady ?? status.readyReplicas ?? 0;
  const places = new Set(own.map((pod) => pod.spec.nodeName));
  return [
    own.length !== wanted && `has ${own.length} pods, not ${wanted}`,
    own.some((pod) => versionOf(pod) !== versionOf(spec.template)) && "has pods of an old template",
    kind === "DaemonSet" && places.size !== own.length && "has two pods on a node",
    status.observedGeneration !== metadata.generation && "has not been acted on",
    reported !== ready && `reports ${reported} ready pods, not ${ready}`,
  ]
    .filter(Boolean)
    .map((problem) => `${kind} ${metadata.name} ${problem}`);
}

function podProblems(pod, state) {
  const { phase } = pod.status;
  if (!isLive(pod)) return [`pod ${nameOf(pod)} is still terminating`];
  return isReady(pod) || mayStayPending(pod, state) ? [] : [`pod ${nameOf(pod)} is ${phase} and not ready`];
}

function processProblems(pods, containers) {
  const running = pods.filter((pod) => pod.status.phase === "Running");
  const matches = (pod, { uid, node }) => uid === pod.metadata.uid && node === pod.spec.nodeName;
  return [
    ...running
      .filter((pod) => !containers.some((container) => matches(pod, container)))
      .map((pod) => `pod ${nameOf(pod)} has no process on ${pod.spec.nodeName}`),
    ...containers
      .filter((container) => !running.some((pod) => matches(pod, container)))
      .map(({ pid, name, node }) => `process ${pid} of ${name} on ${node} has no running pod`),
    ...containers.filter(({ stopped }) => stopped).map(({ name }) => `the process of ${name} is stopped`),
  ];
}

/** A pod that an agent has refused, or that a shutdown has ended, stays until someone deletes it. */
export const isLeftBehind = (pod) =>
  pod.status.phase === "Failed" ||
  (pod.status.phase === "Succeeded" &&
    conditionOf(pod, "DisruptionTarget")?.reason === "TerminationByKubelet");

/** Lists the ways in which the cluster has not converged. A Job is gone once it has finished and its TTL has passed. */
export function convergenceProblems(state) {
  const { components, nodes, workloads, jobs, containers, rules = [] } = state;
  const pods = state.pods.filter((pod) => !isLeftBehind(pod) || !isLive(pod));
  const isHealthy = (node) => conditionOf(node, "Ready")?.status === "True" && !node.spec.taints?.length;
  return [
    ...components
      .filter(({ state, impairments }) => !["running", "idle"].includes(state) || impairments?.length)
      .map(({ name, state, impairments = [] }) => `${name} is ${[state, ...impairments].join(", ")}`),
    ...rules.filter(({ toMs }) => !toMs).map(({ verb, target }) => `${verb} ${target} is still in force`),
    ...nodes.filter((node) => !isHealthy(node)).map((node) => `${nameOf(node)} is not ready, or is tainted`),
    ...workloads.flatMap((workload) => workloadProblems(workload, { nodes, pods })),
    ...jobs.map((job) => `Job ${nameOf(job)} is still there`),
    ...pods.flatMap((pod) => podProblems(pod, { nodes, pods })),
    ...processProblems(pods, containers),
  ];
}

/** A Job that has ended must have succeeded exactly as often as it was asked to. */
export function wrongOutcome(job) {
  if (conditionOf(job, "Failed")) return [`Job ${nameOf(job)} failed`];
  const { succeeded = 0 } = job.status;
  if (!conditionOf(job, "Complete") || succeeded === job.spec.completions) return [];
  return [`Job ${nameOf(job)} completed with ${succeeded} successes, not ${job.spec.completions}`];
}

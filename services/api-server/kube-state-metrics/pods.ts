import { findCondition } from "#kube/conditions";
import { controllerOf } from "#kube/meta";
import { isPodReady } from "#kube/pods";
import { pods } from "#kube/resources";
import type { ContainerStatus, Pod } from "#kube/types";
import type { Family, Reading } from "#telemetry/object-series";
import { amountsIn, info, kindSeries, oneOf, OWNER, truthOf, unixSeconds } from "./shared.ts";

export const PHASES = ["Pending", "Running", "Succeeded", "Failed", "Unknown"];
const REASONS = ["Evicted", "NodeAffinity", "NodeLost", "Shutdown", "UnexpectedAdmissionError"];

function containerFamilies(init: boolean): Family<Pod>[] {
  const prefix = init ? "init_container_" : "container_";
  const specsOf = ({ spec }: Pod): Pod["spec"]["containers"] =>
    (init ? spec.initContainers : spec.containers) ?? [];
  const statusesOf = ({ status }: Pod): readonly ContainerStatus[] =>
    (init ? status.initContainerStatuses : status.containerStatuses) ?? [];
  const each = (name: string, help: string, read: (status: ContainerStatus) => Reading): Family<Pod> => [
    prefix + name,
    help,
    (pod) => statusesOf(pod).map((status) => [{ container: status.name }, read(status)]),
  ];
  const reason = (
    name: string,
    help: string,
    read: (status: ContainerStatus) => string | undefined,
  ): Family<Pod> => [
    prefix + name,
    help,
    (pod) =>
      statusesOf(pod).flatMap((status) =>
        read(status) ? info({ container: status.name, reason: read(status) }) : [],
      ),
  ];
  const amounts = (side: "requests" | "limits"): Family<Pod> => [
    `${prefix}resource_${side}`,
    `A container's ${side}.`,
    (pod) =>
      specsOf(pod).flatMap(({ name, resources }) =>
        amountsIn(resources?.[side], { container: name, node: pod.spec.nodeName }),
      ),
  ];
  const ofOrdinaryOnly = [
    each("state_started", "When a container started, in Unix time.", ({ state }) =>
      unixSeconds((state?.running ?? state?.terminated)?.startedAt),
    ),
    each(
      "status_last_terminated_exitcode",
      "The exit code of a container's previous run.",
      ({ lastState }) => lastState?.terminated && (lastState.terminated.exitCode ?? 0),
    ),
  ];
  return [
    [
      `${prefix}info`,
      "A container's image and id.",
      (pod) =>
        statusesOf(pod).flatMap(({ name, image, imageID, containerID }) =>
          info({
            container: name,
            image_spec: specsOf(pod).find((spec) => spec.name === name)?.image,
            image,
            image_id: imageID,
            container_id: containerID,
          }),
        ),
    ],
    each("status_ready", "1 if a container is ready.", ({ ready }) => ready ?? false),
    each("status_restarts_total", "Restarts of a container.", ({ restartCount }) => restartCount ?? 0),
    ...(["running", "waiting", "terminated"] as const).map((state) =>
      each(
        `status_${state}`,
        `1 if a container is ${state}.`,
        (status) => status.state?.[state] !== undefined,
      ),
    ),
    reason("status_waiting_reason", "Why a container waits.", ({ state }) => state?.waiting?.reason),
    reason("status_terminated_reason", "Why a container ended.", ({ state }) => state?.terminated?.reason),
    reason(
      "status_last_terminated_reason",
      "Why a container's previous run ended.",
      ({ lastState }) => lastState?.terminated?.reason,
    ),
    amounts("requests"),
    amounts("limits"),
    ...(init ? [] : ofOrdinaryOnly),
  ];
}

const statusOf = ({ status }: Pod, type: string): string | undefined =>
  findCondition(status.conditions, type)?.status;

const trueSince = ({ status }: Pod, type: string): Reading => {
  const condition = findCondition(status.conditions, type);
  return condition?.status === "True" ? unixSeconds(condition.lastTransitionTime) : undefined;
};

export const podSeries = kindSeries(
  pods,
  [
    [
      "info",
      "Where a pod runs, and what made it.",
      (pod) =>
        info({
          host_ip: pod.status.hostIP,
          pod_ip: pod.status.podIP,
          node: pod.spec.nodeName,
          created_by_kind: controllerOf(pod)?.kind,
          created_by_name: controllerOf(pod)?.name,
          priority_class: pod.spec.priorityClassName,
          host_network: String(pod.spec.hostNetwork ?? false),
        }),
    ],
    OWNER,
    ["start_time", "When its node took it on, in Unix time.", ({ status }) => unixSeconds(status.startTime)],
    [
      "deletion_timestamp",
      "When its grace period ends, in Unix time.",
      ({ metadata }) => unixSeconds(metadata.deletionTimestamp),
    ],
    ["status_phase", "Its phase.", ({ status }) => oneOf("phase", PHASES, status.phase)],
    [
      "status_reason",
      "Why it was stopped or refused.",
      ({ status }) => oneOf("reason", REASONS, status.reason ?? ""),
    ],
    [
      "status_qos_class",
      "Its QoS class.",
      ({ status }) => oneOf("qos_class", ["BestEffort", "Burstable", "Guaranteed"], status.qosClass),
    ],
    ["status_ready", "Its Ready condition.", (pod) => truthOf("condition", statusOf(pod, "Ready"))],
    ["status_ready_time", "When it became ready, in Unix time.", (pod) => trueSince(pod, "Ready")],
    [
      "status_scheduled",
      "Its PodScheduled condition.",
      (pod) => truthOf("condition", statusOf(pod, "PodScheduled")),
    ],
    [
      "status_scheduled_time",
      "When it was given a node, in Unix time.",
      (pod) => trueSince(pod, "PodScheduled"),
    ],
    [
      "status_unschedulable",
      "1 while it cannot be scheduled.",
      (pod) => statusOf(pod, "PodScheduled") === "False" || undefined,
    ],
    ...containerFamilies(false),
    ...containerFamilies(true),
  ],
  {
    identify: ({ metadata: { namespace, name, uid } }) => ({ namespace, pod: name, uid }),
    isUnhealthy: (pod) => !isPodReady(pod) && pod.status.phase !== "Succeeded",
  },
);

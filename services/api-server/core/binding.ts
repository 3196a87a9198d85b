import type { Moment } from "#base/time";
import { withCondition } from "#kube/conditions";
import { pods } from "#kube/resources";
import type { Binding, Pod } from "#kube/types";
import { required, unsupported } from "../errors/field-errors.ts";
import { checkIntendedFor } from "./before-write.ts";
import { conflict, invalidObject } from "../errors/api-errors.ts";

export const BINDING = { apiVersion: "v1", kind: "Binding" };

const podBindings = { ...pods, id: "pods/binding" };

/** The pod once it is assigned to the binding's node. */
export function bind(pod: Pod, { metadata = {}, target }: Binding, now: Moment): Pod {
  const { name, deletionTimestamp, annotations } = pod.metadata;
  if (!target.name) throw invalidObject(BINDING, name, [required("target.name")]);
  if ((target.kind ?? "Node") !== "Node") {
    throw invalidObject(BINDING, name, [unsupported("target.kind", target.kind, ["Node", "<empty>"])]);
  }
  checkIntendedFor(pods, metadata, pod);
  const refuse = (why: string): never => {
    throw conflict(podBindings, name, `pod ${name} ${why}`);
  };
  if (deletionTimestamp) refuse("is being deleted, cannot be assigned to a host");
  if (pod.spec.nodeName) refuse(`is already assigned to node "${pod.spec.nodeName}"`);
  if (pod.spec.schedulingGates) refuse("has non-empty .spec.schedulingGates");

  const scheduled = { type: "PodScheduled", status: "True" };
  return {
    ...pod,
    metadata: {
      ...pod.metadata,
      annotations: metadata.annotations ? { ...annotations, ...metadata.annotations } : annotations,
    },
    spec: { ...pod.spec, nodeName: target.name },
    status: { ...pod.status, conditions: withCondition(pod.status.conditions, scheduled, now.timestamp) },
  };
}

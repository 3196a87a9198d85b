// `pods/binding`. Upstream: `BindingREST` in pkg/registry/core/pod/storage/storage.go.
import { withFields } from "#base/with-fields";
import type { Moment } from "#base/time";
import { withCondition } from "#kube/conditions";
import { keyFor } from "#kube/meta";
import { pods } from "#kube/resources";
import type { Binding, Pod } from "#kube/types";
import { structOfKind } from "../codec/struct.ts";
import { conflict, invalidObject, notFound } from "../errors/api-errors.ts";
import { required, unsupported } from "../errors/field-errors.ts";
import type { Decision } from "../storage/writer.ts";
import { ExternalAction } from "./external-request.ts";
import { readInput } from "./input.ts";
import { admissionAttributesOf } from "./mutate-and-validate.ts";
import { checkIntendedFor } from "./preconditions.ts";
import type { WriteRequest } from "./request.ts";
import { AttemptContext, type WriteDeps } from "./write-context.ts";

const BINDING = { apiVersion: "v1", kind: "Binding", struct: structOfKind("v1", "Binding") };

const podBindings = { ...pods, id: "pods/binding" };

/** Returns the pod as assigned to the binding's node, or throws if it cannot be. */
function boundPod(pod: Pod, { metadata = {}, target }: Binding, now: Moment): Pod {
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
  const conditions = withCondition(pod.status.conditions, scheduled, now.timestamp);
  return {
    ...pod,
    metadata: metadata.annotations
      ? withFields(pod.metadata, { annotations: { ...annotations, ...metadata.annotations } })
      : pod.metadata,
    spec: withFields(pod.spec, { nodeName: target.name }),
    status: withFields(pod.status, { conditions }),
  };
}

/** Assigns a pod to a node, and returns the revision of that change. */
export async function bindPod(request: WriteRequest, deps: WriteDeps): Promise<number> {
  const { namespace, fence, dryRun } = request;
  const binding = readInput(request, BINDING, request.body);
  const { name = "" } = binding.metadata;
  const context = new AttemptContext(deps, request);
  const external = new ExternalAction(request, BINDING, binding);
  const admitted = deps.admission.admit(
    admissionAttributesOf({ request, object: binding, old: undefined, context }, name, external),
  );
  if (admitted) await admitted;

  const target = { resourceId: pods.id, key: keyFor({ namespace, name }), fence, dryRun };
  const { entry } = await deps.writer.write(target, ({ current }): Decision => {
    if (!current) throw notFound(pods, name);
    return {
      type: "put",
      object: boundPod(current.object as Pod, binding as unknown as Binding, context.now),
    };
  });
  return entry.revision;
}

// `kubectl get all` leaves out ServiceAccounts, PriorityClasses and RuntimeClasses, and a pod is refused without
// those that it names.
import { podSpecIn, textAt } from "#kube/loose-json";
import { priorityClasses, runtimeClasses, serviceAccounts, type Resource } from "#kube/resources";
import { idOf } from "#record/record";
import type { NameResolver } from "../objects/names.ts";
import type { WrittenObject } from "../objects/written-objects.ts";
import { isBuiltIn } from "./cluster-made.ts";

/**
 * A PriorityClass's settings, as admission copied them into one of its pods
 * (plugin/pkg/admission/priority/admission.go). With no such pod, the value is 0.
 */
function priorityOf(className: string, input: readonly WrittenObject[]): object {
  const { priority = 0, preemptionPolicy } =
    input
      .map(({ kind, value }) => podSpecIn(kind, value))
      .find((spec) => spec.priorityClassName === className && Number.isInteger(spec.priority)) ?? {};
  return { value: priority, ...(preemptionPolicy === "Never" && { preemptionPolicy }) };
}

/** A RuntimeClass with the overhead that admission copied into one of its pods. */
function runtimeClassOf(className: string, input: readonly WrittenObject[]): object {
  const specs = input.map(({ kind, value }) => podSpecIn(kind, value));
  const { overhead } = specs.find((spec) => spec.runtimeClassName === className && spec.overhead) ?? {};
  return { handler: "runc", ...(overhead !== undefined && { overhead: { podFixed: overhead } }) };
}

/**
 * Makes up the objects that the live workloads in `kept` refer to, and that neither the input nor a new cluster has.
 */
export function missingReferences(
  kept: readonly WrittenObject[],
  input: readonly WrittenObject[],
  names: NameResolver,
): WrittenObject[] {
  const held = new Set(
    kept.map((each) =>
      idOf(
        each.kind,
        [priorityClasses.kind, runtimeClasses.kind].includes(each.kind) ? { name: each.name } : each,
      ),
    ),
  );
  const supplied: WrittenObject[] = [];
  for (const workload of kept.filter(({ live, apiVersion }) => live && isBuiltIn(apiVersion))) {
    const supply = (
      { apiVersion, kind, namespaced }: Resource,
      name: string,
      body = (): object => ({}),
    ): void => {
      const id = idOf(kind, { name, namespace: namespaced ? workload.namespace : undefined });
      if (held.has(id) || names.isKnown(id)) return;
      held.add(id);
      const value = { apiVersion, kind, metadata: { name }, ...body() };
      supplied.push({
        ...workload,
        value,
        apiVersion,
        kind,
        name,
        live: false,
        locate: () => workload.locate([]),
      });
    };
    const spec = podSpecIn(workload.kind, workload.value);
    const account = textAt(spec, "serviceAccountName") ?? textAt(spec, "serviceAccount");
    const className = textAt(spec, "priorityClassName");
    if (account && account !== "default") supply(serviceAccounts, account);
    if (className) supply(priorityClasses, className, () => priorityOf(className, input));
    const runtime = textAt(spec, "runtimeClassName");
    if (runtime) supply(runtimeClasses, runtime, () => runtimeClassOf(runtime, input));
  }
  return supplied;
}

// Which capabilities of a driver each step needs.
import { requireCapabilities, type Capability } from "#driver/capabilities";
import type { ClusterDriver } from "#driver/cluster-driver";
import { isFaultVerb } from "#faults/verbs";
import type { Action, Step } from "../file/drill.ts";

/** A remedy needs no capability: where its fault cannot be applied, it has nothing to undo. */
function capabilityFor(action: Action): Capability | undefined {
  switch (action.type) {
    case "inject":
    case "load":
      return action.type;
    case "addNode":
      return "addNodes";
    case "metric":
      return "externalMetrics";
    case "fastForward":
      return "speed";
    case "waitUntil":
      return action.speed > 1 ? "speed" : undefined;
    default:
      return isFaultVerb(action.type) ? action.type : undefined;
  }
}

/** Throws a `UserError` that names each step which the driver cannot run, with its file and line. */
export function refuseUnsupportedSteps(driver: ClusterDriver, steps: readonly Step[]): void {
  const requirements = steps.flatMap((step) => {
    const capability = capabilityFor(step);
    const key = step.type === "waitUntil" ? "wait" : step.type;
    return capability ? [{ capability, neededBy: `${step.source}: step "${key}"` }] : [];
  });
  requireCapabilities(driver, requirements);
}

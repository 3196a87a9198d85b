// Which capabilities of a driver each step needs.
import { UserError } from "#base/errors";
import { configOf } from "#cluster-file/schema";
import { requireCapabilities, type Capability } from "#driver/capabilities";
import type { ClusterDriver } from "#driver/cluster-driver";
import { ruleFormOf } from "#faults/request";
import { isFaultVerb } from "#faults/verbs";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import type { Action, Drill, Step } from "../file/drill.ts";
import { isFaultStep, requestOf, type FaultStep } from "../file/fault-steps.ts";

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

/** Names an end of a fault on traffic that is a hollow node, or a zone that has only those. */
function hollowEndOf({ target, from }: FaultStep, { cluster }: Drill): string | undefined {
  const { nodes, pools } = configOf("", cluster, "none");
  const places = [
    ...nodes.map((node) => ({ shape: node, targets: [`node/${node.name}`, `zone/${node.zone}`] })),
    ...pools.map(({ shape, zones }) => ({ shape, targets: zones.map((zone) => `zone/${zone}`) })),
  ];
  return [target, from ?? []].flat().find((end) => {
    const named = places.filter(({ targets }) => targets.includes(end));
    return named.length > 0 && !named.some(({ shape }) => nodeKindOf(shape).isReachable);
  });
}

/** Throws a `UserError` that names each fault on traffic which its drill's cluster could not have on this machine. */
export async function refuseImpossibleFaults(
  driver: ClusterDriver,
  drills: readonly Drill[],
  remark: (text: string) => void,
): Promise<void> {
  const refusals = new Set<string>();
  for (const drill of drills) {
    const steps = drill.steps
      .filter(isFaultStep)
      .filter((step) => ruleFormOf(requestOf(step))?.enforcer === "traffic");
    if (steps.length === 0) continue;
    const refused = await driver.refusedTrafficFaults?.(
      new Set(steps.map(({ type }) => type)),
      drill.cluster,
      remark,
    );
    for (const step of steps) {
      const hollow = hollowEndOf(step, drill);
      const reason =
        refused?.get(step.type) ?? (hollow && `${hollow} is hollow, and sends and receives no packets`);
      if (reason)
        refusals.add(
          drill.redactor.redact(`${step.source}: step "${step.type}" is refused: ${reason}`, "sentence"),
        );
    }
  }
  if (refusals.size > 0) throw new UserError([...refusals].join("\n"));
}

import { realSeconds } from "#base/time";
import { normal } from "#component/event-recorder";
import { HOLLOW_RUNTIME, OS_IMAGE } from "#protocol/settings/node-traits";
import { READY_DELAY_MS, type RuntimeTraits } from "../runtime/traits.ts";

/** The traits of a hollow node, which label it and its containers so that neither passes for a real one. */
export const HOLLOW_TRAITS: RuntimeTraits = {
  name: HOLLOW_RUNTIME,
  osImage: `${OS_IMAGE} (hollow)`,
  kernelVersion: "none",
  runsPrograms: false,
  // Hollow nodes share one metrics page. Their series could not be told apart there, and their pods' would swamp it.
  hasNodeMetrics: false,
  readyDelayMs: READY_DELAY_MS,
  // A pod that runs within this time never reports `ContainerCreating`, which saves a quarter of its writes.
  pendingStatusDelay: realSeconds(1),
  omittedEvents: new Set(["Pulling", "Pulled", "NoEffect", "Created", "Started"]),
  substitutionEvents({ container, spec }) {
    const message = `Image "${container.image}" is not run: the node is hollow, and a script takes its place`;
    return [{ ...normal("Hollow", message), once: spec.attempt === 0 }];
  },
};

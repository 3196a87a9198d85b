import { normal } from "#component/event-recorder";
import { HOLLOW_RUNTIME, OS_IMAGE } from "#protocol/settings/node-traits";
import { processRuntimeTraits } from "../runtime/process-traits.ts";
import type { RuntimeTraits } from "../runtime/traits.ts";

/**
 * The traits of a hollow node, which label it and its containers so that neither passes for a real one. The rest are
 * a real node's, so that a hollow pod gives the control plane as much work as a real one.
 */
export const HOLLOW_TRAITS: RuntimeTraits = {
  ...processRuntimeTraits("none"),
  name: HOLLOW_RUNTIME,
  osImage: `${OS_IMAGE} (hollow)`,
  // Hollow nodes share one metrics page. Their series could not be told apart there, and their pods' would swamp it.
  hasNodeMetrics: false,
  substitutionEvents: ({ container }) => [
    normal(
      "Hollow",
      `Image "${container.image}" is not run: the node is hollow, and a script takes its place`,
    ),
  ],
};

import { mutatedManifests } from "./manifests.ts";
import { randomPlacements } from "./placements.ts";

/** The generators of random cases. A `run` returns transcripts by name. `nodes` is how many the cluster must have, if that matters. */
export const GENERATORS = {
  manifests: { run: mutatedManifests },
  placements: { run: randomPlacements, nodes: 0 },
};

// Upstream: pkg/scheduler/framework/plugins/imagelocality/image_locality.go.
import { allContainers } from "#kube/pods";
import { MAX_SCORE, type ScorePlugin } from "./plugin.ts";

/** The size below which a node's images save too little pulling to count. */
const MIN_BYTES = 23 * 2 ** 20;
const MAX_BYTES_PER_CONTAINER = 1000 * 2 ** 20;

const withTag = (image: string): string =>
  image.lastIndexOf(":") > image.lastIndexOf("/") ? image : `${image}:latest`;

/** Prefers nodes that hold the pod's images. A rare image counts less, or its node would get every replica. */
export const imageLocality: ScorePlugin = {
  name: "ImageLocality",
  weight: 1,
  score({ pod }, nodes, state) {
    const containers = allContainers(pod.spec);
    const held = containers
      .map(({ image = "" }) => withTag(image))
      .map((name) => ({ name, share: (state.imageSpread.get(name) ?? 0) / state.nodes.length }))
      .filter(({ share }) => share > 0);
    if (held.length === 0) return undefined;
    const span = MAX_BYTES_PER_CONTAINER * containers.length - MIN_BYTES;
    return nodes.map(({ images }) => {
      const bytes = held.reduce(
        (sum, { name, share }) => sum + Math.floor((images.get(name) ?? 0) * share),
        0,
      );
      return Math.floor((MAX_SCORE * Math.min(span, Math.max(0, bytes - MIN_BYTES))) / span);
    });
  },
};

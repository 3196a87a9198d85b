import { groupBy } from "#base/collections";
import type { NodeStatus } from "#kube/types";
import type { Image } from "#proto/node";

/** The kubelet's defaults (`pkg/kubelet/nodestatus/setters.go`). */
const MAX_REPORTED_IMAGES = 50;
const MAX_NAMES_PER_IMAGE = 5;

/** The images that a node has pulled, by the names that its pods gave. */
export class NodeImages {
  private readonly byName = new Map<string, Image>();

  /** `onChange` is given the Node's `status.images`, which lists real images only. */
  constructor(private readonly onChange: (images: NodeStatus["images"]) => void) {}

  has(name: string): boolean {
    return this.byName.has(name);
  }

  set(name: string, image: Image): void {
    const isNew = this.byName.get(name)?.id !== image.id;
    this.byName.set(name, image);
    if (isNew && image.names.length > 0) this.onChange(this.largestFirst());
  }

  private largestFirst(): NodeStatus["images"] {
    const real = [...this.byName.values()].filter(({ names }) => names.length > 0);
    return [...groupBy(real, ({ id }) => id).values()]
      .map((same) => ({
        names: [...new Set(same.flatMap(({ names }) => names))].slice(0, MAX_NAMES_PER_IMAGE),
        sizeBytes: same[0].sizeBytes,
      }))
      .sort((a, b) => b.sizeBytes - a.sizeBytes)
      .slice(0, MAX_REPORTED_IMAGES);
  }
}

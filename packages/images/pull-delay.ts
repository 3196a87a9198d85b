import type { Clock } from "#base/clock";
import { realMs } from "#base/time";

/** Makes a node's first pull of each image take the cluster file's `imagePullTime`. */
export class PullDelay {
  private readonly downloads = new Map<string, Promise<void>>();

  constructor(
    private readonly clock: Clock,
    private readonly pullTimeMs: number,
  ) {}

  /** Resolves once the node counts as having downloaded the image with this ID. */
  async wait(imageId: string): Promise<void> {
    if (this.pullTimeMs > 0 && !this.downloads.has(imageId)) {
      this.downloads.set(imageId, this.clock.sleep(realMs(this.pullTimeMs)));
    }
    await this.downloads.get(imageId);
  }
}

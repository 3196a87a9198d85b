import type { Clock } from "#base/clock";
import { realMs } from "#base/time";
import type { PulledImage } from "./resolve.ts";

/** Makes a node's first pull of each image take the cluster file's `imagePullTime`. */
export class ImagePuller {
  private readonly downloads = new Map<string, Promise<void>>();

  constructor(
    private readonly images: { pull(name: string): PulledImage },
    private readonly clock: Clock,
    private readonly pullTimeMs: number,
  ) {}

  /** Resolves once the image has been pulled. A missing image fails at once. */
  async pull(name: string): Promise<PulledImage> {
    const image = this.images.pull(name);
    if (this.pullTimeMs > 0 && !this.downloads.has(image.id)) {
      this.downloads.set(image.id, this.clock.sleep(realMs(this.pullTimeMs)));
    }
    await this.downloads.get(image.id);
    return image;
  }
}

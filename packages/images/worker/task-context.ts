import type { Clock } from "#base/clock";
import type { HostIds } from "#host/host-ids";
import type { StoredImage } from "#protocol/messages/real-images";
import type { ImageStore } from "../store/image-store.ts";

/** What the worker gives each of its tasks. */
export interface TaskContext {
  readonly clock: Clock;
  readonly store: ImageStore;
  readonly ids: HostIds;
  readonly remark: (text: string) => void;
  /** May be called very often. The text is made only when it is to be shown. */
  readonly progress: (text: () => string) => void;
  /** Unpacks a held image whose blobs the store has, unless that has been done, and then gives it its name. */
  readonly complete: (image: StoredImage) => Promise<void>;
}

// What passes between the image worker and the process that starts it.
import type { HostIds } from "#host/host-ids";
import type { ArchiveFile, Password, StoredImage } from "#protocol/messages/real-images";
import type { RegistryMirrors } from "#protocol/settings/image-store";

export interface PullTask {
  readonly type: "pull";
  readonly name: string;
  /** Those of a pod's pull Secrets. They are tried in order, before the user's own. */
  readonly passwords?: readonly Password[];
  readonly mirrors?: RegistryMirrors;
}

/** Loads the archive on the worker's stdin. */
export interface LoadTask {
  readonly type: "load";
  /** What messages call the archive. */
  readonly label: string;
  /** The name to give the archive's only image, in place of its own. */
  readonly tag?: string;
  /** For a rule: only the image of this name, or else the archive's only one, is loaded, and only for that rule. */
  readonly forRule?: { readonly name: string; readonly archive: ArchiveFile };
}

/** Unpacks an image whose blobs the store has. The worker for this runs in a user namespace. */
export interface UnpackTask {
  readonly type: "unpack";
  readonly image: StoredImage;
}

export type ImageTask = PullTask | LoadTask | UnpackTask;

export interface WorkerJob {
  readonly task: ImageTask;
  readonly storeFolder: string;
  readonly ids: HostIds;
}

export type FromWorker =
  | { readonly type: "remark" | "progress"; readonly text: string }
  | { readonly type: "done"; readonly images: readonly StoredImage[] }
  | { readonly type: "failed"; readonly message: string; readonly isNotFound: boolean };

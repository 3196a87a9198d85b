import type { Volume } from "#proto/node";

/** A volume as it lies on the node's disk. */
export interface StoredVolume {
  readonly folder: string;
  /** The runtime writes its files, as for a ConfigMap. Containers cannot write to it, so it holds no link of theirs. */
  readonly isProjected: boolean;
  /** The path within `folder` at which the volume begins. */
  readonly parts?: readonly string[];
  readonly isInMemory?: boolean;
  readonly readOnly?: boolean;
}

/** Sets up one kind of volume that outlives its pod. A plugin gives undefined for a volume of another kind. */
export type VolumePlugin = (volume: Volume) => StoredVolume | undefined;

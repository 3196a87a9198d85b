import type { ClusterSettings } from "#cluster-file/schema";
import type { Manifest, NotTried } from "#drill/manifests/manifests";
import type { PathFlag } from "./path-flag.ts";

/** The input of a run of `check`: its manifests and flags, validated. */
export interface CheckPlan {
  readonly manifests: readonly Manifest[];
  readonly notTried: readonly NotTried[];
  readonly cluster: ClusterSettings;
  /** The workloads to judge. */
  readonly chosen: readonly Manifest[];
  /** Whether `--only` was given. */
  readonly isPartial: boolean;
  readonly ratePerSecond: number;
  readonly keepAlive: boolean;
  /** The `--path` that applies to each workload, by id. */
  readonly paths: ReadonlyMap<string, PathFlag>;
}

import type { ClusterSettings } from "#cluster-file/schema";
import type { Manifest, NotTried } from "#drill/manifests/manifests";
import type { PathFlag } from "./path-flag.ts";

/** What the user asked `check` for. */
export interface CheckPlan {
  readonly manifests: readonly Manifest[];
  readonly notTried: readonly NotTried[];
  readonly cluster: ClusterSettings;
  /** The workloads to judge. */
  readonly chosen: readonly Manifest[];
  /** `--only` left some out. */
  readonly isPartial: boolean;
  readonly ratePerSecond: number;
  readonly keepAlive: boolean;
  /** By a workload's id. */
  readonly paths: ReadonlyMap<string, PathFlag>;
}

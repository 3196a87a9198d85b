// The plugins of the default scheduling profile.
// Upstream: pkg/scheduler/apis/config/v1/default_plugins.go.
import { balancedAllocation } from "./balanced-allocation.ts";
import { imageLocality } from "./image-locality.ts";
import { leastAllocated } from "./least-allocated.ts";
import { nodeAffinity } from "./node-affinity.ts";
import { nodeName } from "./node-name.ts";
import { nodePorts } from "./node-ports.ts";
import { nodeUnschedulable } from "./node-unschedulable.ts";
import type { FilterPlugin, ScorePlugin } from "./plugin.ts";
import { podAffinityFilter } from "./pod-affinity-filter.ts";
import { podAffinityScore } from "./pod-affinity-score.ts";
import { resourcesFit } from "./resources-fit.ts";
import { spreadFilter } from "./spread-filter.ts";
import { spreadScore } from "./spread-score.ts";
import { taintToleration } from "./taint-toleration.ts";
import { volumeBinding } from "./volume-binding.ts";
import { volumeRestrictions } from "./volume-restrictions.ts";
import { volumeZone } from "./volume-zone.ts";

/**
 * The filter plugins, in order. The order shows in events: a node is counted under the first filter that refuses
 * it.
 */
export const FILTERS: readonly FilterPlugin[] = [
  nodeUnschedulable,
  nodeName,
  taintToleration,
  nodeAffinity,
  nodePorts,
  resourcesFit,
  volumeRestrictions,
  volumeBinding,
  volumeZone,
  spreadFilter,
  podAffinityFilter,
];

export const SCORERS: readonly ScorePlugin[] = [
  taintToleration,
  nodeAffinity,
  leastAllocated,
  spreadScore,
  podAffinityScore,
  balancedAllocation,
  imageLocality,
];

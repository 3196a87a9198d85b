import type { Capabilities } from "#protocol/settings/isolation";
import { nodeKindOf } from "#protocol/settings/node-kinds";

/** The reason why a cluster can have no fault on traffic, if it cannot. `shapes` are those of its nodes and pools. */
export function whyNoTrafficFaults(
  { hasPrivateNetwork, hasKernelRules }: Capabilities,
  shapes: readonly { readonly hollow?: boolean }[],
): string | undefined {
  if (!hasPrivateNetwork)
    return "with --isolation none, pods have no network of their own and no cluster DNS";
  if (!hasKernelRules)
    return "acting on packets needs nftables, which does not work here; `kubedrill doctor` says why";
  return shapes.length > 0 && !shapes.some((shape) => nodeKindOf(shape).isReachable)
    ? "the cluster has only hollow nodes, whose pods send and receive no packets"
    : undefined;
}

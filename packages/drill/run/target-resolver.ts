import { UserError } from "#base/errors";
import { ignoreNotFound } from "#kube/api-error";
import { leases, pods } from "#kube/resources";
import type { Ref } from "../objects/names.ts";
import { livePods } from "./object-steps.ts";
import type { RunContext } from "./run-context.ts";

/** Resolves the targets `node-of/…` and `zone-of/…` to a node or a zone. */
export class TargetResolver {
  private readonly lastFound = new Map<string, string>();

  constructor(private readonly context: RunContext) {}

  /** Resolves to the node or zone that has the most of the workload's pods now, or the holder of a Lease. */
  async forFault(target: string): Promise<string> {
    const [, kind, owner] = /^(node|zone)-of\/(.*)/.exec(target) ?? [];
    if (owner === undefined) return target;
    const { names, timeline } = this.context;
    const ref = names.resolve(owner);
    const nodes =
      ref.resource.id === leases.id
        ? [await this.nodeOfHolder(ref)]
        : livePods(ref, this.context).map(({ node }) => node);
    const places = nodes.flatMap(
      (node) => (kind === "node" ? node : timeline.nodes.find(({ name }) => name === node)?.zone) ?? [],
    );
    const countAt = (place: string): number => places.filter((each) => each === place).length;
    const [busiest] = [...new Set(places)].sort((a, b) => countAt(b) - countAt(a) || a.localeCompare(b));
    if (busiest === undefined) throw new UserError(`${owner} has no pod on any ${kind}`);
    this.lastFound.set(target, `${kind}/${busiest}`);
    return `${kind}/${busiest}`;
  }

  /** Resolves to the place that the same target meant for the last fault, as the pods have moved since. */
  async forRemedy(target: string): Promise<string> {
    return this.lastFound.get(target) ?? this.forFault(target);
  }

  /** A holder's identity is its pod's name, which client-go's users follow with an underscore and a random part. */
  private async nodeOfHolder({ namespace, name }: Ref): Promise<string | undefined> {
    const { api } = this.context;
    const holder = (await api.get(leases, { namespace, name }).catch(ignoreNotFound))?.spec.holderIdentity;
    if (!holder)
      throw new UserError(
        `nobody holds the Lease ${namespace}/${name}; wait for its spec.holderIdentity first`,
      );
    const [podName] = holder.split("_");
    const named = (await api.list(pods)).filter(({ metadata }) => metadata.name === podName);
    const pod = named.find(({ metadata }) => metadata.namespace === namespace) ?? named[0];
    if (!pod)
      throw new UserError(
        `the Lease ${namespace}/${name} is held by ${JSON.stringify(holder)}, which is no pod`,
      );
    return pod.spec.nodeName;
  }
}

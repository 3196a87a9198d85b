import { UserError } from "#base/errors";
import { livePods } from "./object-steps.ts";
import type { RunContext } from "./run-context.ts";

/** Resolves the targets `node-of/…` and `zone-of/…` to a node or a zone. */
export class TargetResolver {
  private readonly lastFound = new Map<string, string>();

  constructor(private readonly context: RunContext) {}

  /** Resolves to the node or zone that has the most of the workload's pods now. */
  forFault(target: string): string {
    const [, kind, owner] = /^(node|zone)-of\/(.*)/.exec(target) ?? [];
    if (owner === undefined) return target;
    const { names, timeline } = this.context;
    const places = livePods(names.resolve(owner), this.context).flatMap(
      ({ node }) => (kind === "node" ? node : timeline.nodes.find(({ name }) => name === node)?.zone) ?? [],
    );
    const countAt = (place: string): number => places.filter((each) => each === place).length;
    const [busiest] = [...new Set(places)].sort((a, b) => countAt(b) - countAt(a) || a.localeCompare(b));
    if (busiest === undefined) throw new UserError(`${owner} has no pod on any ${kind}`);
    this.lastFound.set(target, `${kind}/${busiest}`);
    return `${kind}/${busiest}`;
  }

  /** Resolves to the place that the same target meant for the last fault, as the pods have moved since. */
  forRemedy(target: string): string {
    return this.lastFound.get(target) ?? this.forFault(target);
  }
}

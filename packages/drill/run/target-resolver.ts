import { UserError } from "#base/errors";
import { livePods } from "./object-steps.ts";
import type { RunContext } from "./run-context.ts";

/** Finds the machines that `node-of/…` and `zone-of/…` stand for. */
export class TargetResolver {
  private readonly lastFound = new Map<string, string>();

  constructor(private readonly context: RunContext) {}

  /** The node or zone that holds the most of those pods now. */
  forFault(target: string): string {
    const [, kind, owner] = /^(node|zone)-of\/(.*)/.exec(target) ?? [];
    if (owner === undefined) return target;
    const { names, timeline } = this.context;
    const places = livePods(names.resolve(owner), this.context).flatMap(
      ({ node }) => (kind === "node" ? node : timeline.nodes.find(({ name }) => name === node)?.zone) ?? [],
    );
    const countAt = (place: string): number => places.filter((each) => each === place).length;
    const [fullest] = [...new Set(places)].sort((a, b) => countAt(b) - countAt(a) || a.localeCompare(b));
    if (fullest === undefined) throw new UserError(`${owner} has no pod on any ${kind}`);
    this.lastFound.set(target, `${kind}/${fullest}`);
    return `${kind}/${fullest}`;
  }

  /** The pods have moved by now, so it is the place that the same words last meant. */
  forRemedy(target: string): string {
    return this.lastFound.get(target) ?? this.forFault(target);
  }
}

import type { NamespacePlan, SharedNamespaces } from "./pod-namespaces.ts";

type Namespaces = Pick<SharedNamespaces, "plan" | "isIntact" | "close">;

/**
 * Keeps one set of namespaces ready for the node's next pod. A spare is always new: it goes to one pod at most, and no
 * pod's namespaces ever become one.
 */
export class SpareNamespaces<T extends Namespaces> {
  private spare?: T;

  constructor(private readonly make: (plan: NamespacePlan) => T) {}

  /** Makes a spare, unless there is one. No pod may have the plan's address. */
  prepare(plan: NamespacePlan): void {
    this.spare ??= this.make(plan);
  }

  /** Gives the spare if it is just what would be made for this plan, and otherwise new namespaces. */
  async take(plan: NamespacePlan): Promise<T> {
    const { spare } = this;
    if (!spare || spare.plan.ip !== plan.ip) return this.make(plan);
    this.spare = undefined;
    if (spare.plan.idMap === plan.idMap && (await spare.isIntact())) return spare;
    // Its route must be gone before the pod's own is added.
    await spare.close();
    return this.make(plan);
  }
}

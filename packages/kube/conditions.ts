import { withFields } from "#base/with-fields";

interface AnyCondition {
  readonly type: string;
  readonly status: string;
  readonly lastTransitionTime?: string;
}

export const findCondition = <C extends AnyCondition>(
  conditions: readonly C[] | undefined,
  type: string,
): C | undefined => conditions?.find((condition) => condition.type === type);

export const isConditionTrue = (conditions: readonly AnyCondition[] | undefined, type: string): boolean =>
  findCondition(conditions, type)?.status === "True";

/** Replaces a condition in place, or adds it. Its transition time moves only when its status does. */
export function withCondition<C extends AnyCondition>(
  conditions: readonly C[] | undefined,
  next: C,
  timestamp: string,
): C[] {
  const before = findCondition(conditions, next.type);
  const lastTransitionTime =
    (before?.status === next.status ? before.lastTransitionTime : undefined) ?? timestamp;
  const stamped = withFields(next, { lastTransitionTime });
  const others = conditions ?? [];
  return before
    ? others.map((condition) => (condition === before ? stamped : condition))
    : [...others, stamped];
}

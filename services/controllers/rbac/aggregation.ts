// Fills each ClusterRole that has an `aggregationRule` with the rules of the roles that it selects.
// Upstream: pkg/controller/clusterroleaggregation/clusterroleaggregation_controller.go.
import { sameJson } from "#kube/meta";
import { clusterRoles } from "#kube/rbac";
import { matchesSelector } from "#kube/selectors";
import type { ClusterRole, PolicyRule } from "#kube/types";
import { update } from "../shared/actions.ts";
import {
  NO_ACTIONS,
  startReconciler,
  synced,
  type ActionPlan,
  type ControllerContext,
} from "../shared/context.ts";

export interface AggregatedRole {
  readonly role: ClusterRole;
  readonly all: readonly ClusterRole[];
}

export function planAggregation({ role, all }: AggregatedRole): ActionPlan {
  if (!role.aggregationRule) return NO_ACTIONS;
  const others = all
    .filter(({ metadata }) => metadata.name !== role.metadata.name)
    .sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  const selected = (role.aggregationRule.clusterRoleSelectors ?? []).flatMap((selector) =>
    others.filter(({ metadata }) => matchesSelector(selector, metadata.labels)),
  );
  const rules: PolicyRule[] = [];
  for (const rule of selected.flatMap((each) => each.rules ?? []))
    if (!rules.some((known) => sameJson(known, rule))) rules.push(rule);
  return sameJson(rules, role.rules ?? [])
    ? NO_ACTIONS
    : { actions: [update(clusterRoles, { ...role, rules })] };
}

export async function startRoleAggregation(context: ControllerContext): Promise<void> {
  const [roles] = await synced(context.informers.of(clusterRoles));
  const aggregated = roles.index(({ aggregationRule }) => aggregationRule && "all");
  startReconciler<AggregatedRole>(context, {
    name: "clusterrole-aggregation",
    watch(enqueue) {
      roles.onChange(({ storedAtMs }) => {
        for (const { metadata } of aggregated("all")) enqueue(metadata.name, storedAtMs);
      });
    },
    observe(key) {
      const role = roles.get(key);
      return role && { role, all: roles.list() };
    },
    plan: planAggregation,
  });
}

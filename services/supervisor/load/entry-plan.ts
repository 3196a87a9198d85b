import { entryQueryOf } from "#load/entry";
import type { LoadPlan } from "#proto/load";
import type { IngressController } from "../components/ingress-controller.ts";

/** Completes a plan whose target is an Ingress, a Gateway or an HTTPRoute with the route that the controller gives. */
export async function addEntryRoute(
  plan: LoadPlan,
  ingress: Pick<IngressController, "findRoute">,
): Promise<void> {
  if (!plan.entry) return;
  const route = await ingress.findRoute(entryQueryOf(plan));
  plan.path = route.path;
  plan.routeJson = JSON.stringify(route);
}

import { deployment, PAUSE } from "../support/objects.ts";
import { objectWhen } from "../support/wait.ts";

/** A Deployment, a StatefulSet or a DaemonSet whose pods idle. */
export const workload = (kind, name, { container = PAUSE, ...spec } = {}) => ({
  ...deployment(name, { container, replicas: undefined, ...spec }),
  kind,
});

/** The object, once `check` holds for its status. */
export const statusIs = (space, plural, name, check) =>
  objectWhen(space.cluster, plural, name, space.name, ({ status }) => check(status));

export const listed = (space, plural) => space.cluster.api.list(plural, space.name);

export const rolledOut = (space, target) => space.kubectl("rollout", "status", target, "--timeout=90s");

/** Every state that the namespace's pods pass through while `action` runs. */
export async function statesDuring(space, action) {
  const states = [];
  const stop = await space.cluster.api.follow("pods", space.name, (pods) => states.push(pods));
  await action().finally(stop);
  return states;
}

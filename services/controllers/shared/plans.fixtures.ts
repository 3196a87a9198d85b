import { Moment } from "#base/time";
import { controlledBy } from "#kube/meta";
import { aPod, CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { controllerRevisions } from "#kube/resources";

export const START_MS = Date.parse(CREATED_AT);

/** The moment that many real seconds after the fixtures were created. */
export const at = (seconds, speed = 1) => new Moment(START_MS + seconds * 1000, [{ atMs: 0, speed }]);

/** The single steps of a plan, in order, as if each succeeded. */
export const stepsOf = ({ actions }) =>
  actions.flatMap((action) => {
    if (action.actions) return stepsOf(action);
    return [action, ...stepsOf({ actions: action.onDone?.(action.object ?? action.draft) ?? [] })];
  });

export const stepsOfType = (plan, type) => stepsOf(plan).filter((step) => step.type === type);
export const written = (plan) => stepsOfType(plan, "update").map(({ object }) => object);
export const created = (plan) => stepsOfType(plan, "create").map(({ draft }) => draft);
export const deleted = (plan) => stepsOfType(plan, "delete").map(({ object }) => object.metadata.name);
export const recordedEvents = (plan) =>
  stepsOfType(plan, "event").map(({ note }) => `${note.reason}: ${note.message}`);

export function runningPod(
  name,
  { owner, ready = true, readyAt = CREATED_AT, metadata = {}, spec = {}, status = {} } = {},
) {
  return aPod(name, {
    metadata: { labels: { app: "web" }, ownerReferences: owner && [controlledBy(owner)], ...metadata },
    spec: { nodeName: "node-1", ...spec },
    status: {
      phase: "Running",
      podIP: "10.0.0.1",
      conditions: [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: readyAt }],
      ...status,
    },
  });
}

/** The ControllerRevisions that a StatefulSet's or DaemonSet's plan records for each set in turn, oldest first. */
export function revisionsOf(plan, ...sets) {
  const revisions = [];
  for (const set of sets) {
    const drafts = created(
      plan(
        {
          set,
          candidates: [],
          revisions,
          nodes: [],
          isRevisionNameTaken: () => false,
          claimNamed: () => undefined,
        },
        at(0),
      ),
    );
    const draft = drafts.find(({ revision }) => revision);
    if (draft) revisions.push(storedObject(controllerRevisions, draft.metadata.name, draft));
  }
  return revisions;
}

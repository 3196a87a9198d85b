// Passes the informers' changes on to the scheduler.
// Upstream: pkg/scheduler/eventhandlers.go.
import type { Informers } from "#component/informers";
import { sameJson } from "#kube/meta";
import {
  namespaces,
  nodes,
  persistentVolumeClaims,
  persistentVolumes,
  pods,
  storageClasses,
} from "#kube/resources";
import type { Scheduler } from "./scheduler.ts";

/** Adds the handlers, each of which is first called for every object that its informer already holds. */
export function addEventHandlers(
  informers: Pick<Informers, "of">,
  { updater, explanations }: Scheduler,
): void {
  informers.of(nodes).onChange(({ key, after }) => {
    if (after) updater.setNode(after);
    else updater.removeNode(key);
  });

  informers.of(pods).onChange(({ after, object }) => {
    if (after) return updater.setPod(after);
    explanations.delete(object.metadata.uid);
    updater.removePod(object.metadata.uid);
  });

  informers.of(persistentVolumeClaims).onChange(({ key }) => {
    updater.requeueAfter({ type: "storage", claimKey: key });
  });
  informers.of(persistentVolumes).onChange(() => updater.requeueAfter({ type: "storage" }));
  informers.of(storageClasses).onChange(() => updater.requeueAfter({ type: "storage" }));

  informers.of(namespaces).onChange(({ before, after }) => {
    if (!sameJson(before?.metadata.labels, after?.metadata.labels)) updater.noteNamespaceLabels();
  });
}

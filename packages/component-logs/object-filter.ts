import { UserError } from "#base/errors";
import { RecentMap } from "#base/recent-map";
import { keyFor } from "#kube/meta";
import * as resources from "#kube/resources";
import { logName } from "#protocol/names/log-subject";
import type { LogEntry } from "./entries.ts";

/** The most owned objects to remember, such as a Deployment's ReplicaSets and their pods. */
const MAX_OWNED = 200_000;

const KINDS = Object.values(resources)
  .filter((value) => typeof value === "object")
  .filter(({ apiVersion }) => !apiVersion.startsWith("metrics."));

const SHORT_NAMES = new Map(
  Object.entries({
    cj: "cronjob",
    cm: "configmap",
    deploy: "deployment",
    ds: "daemonset",
    ep: "endpoints",
    hpa: "horizontalpodautoscaler",
    no: "node",
    ns: "namespace",
    pdb: "poddisruptionbudget",
    po: "pod",
    pv: "persistentvolume",
    pvc: "persistentvolumeclaim",
    quota: "resourcequota",
    rc: "replicationcontroller",
    rs: "replicaset",
    sa: "serviceaccount",
    sts: "statefulset",
    svc: "service",
  }),
);

/** Converts `KIND/NAME`, with any of kubectl's spellings of the kind, to the name that logs use. */
export function loggedNameOf(text: string, namespace = "default"): string {
  const [, word = "", name] = /^([^/]+)\/([^/]+)$/.exec(text) ?? [];
  if (!name)
    throw new UserError(
      `${JSON.stringify(text)} is not KIND/NAME, such as deploy/web; -n picks the namespace`,
    );
  const typed = word.toLowerCase();
  const resource = KINDS.find(({ id, kind }) =>
    [id, id.split(".")[0], kind.toLowerCase()].includes(SHORT_NAMES.get(typed) ?? typed),
  );
  if (!resource) throw new UserError(`${JSON.stringify(word)} is not a kind that components log about`);
  return logName(resource.kind, keyFor({ name, namespace: resource.namespaced ? namespace : undefined }));
}

/**
 * A filter for the entries about an object and about the objects that it owns. The filter learns of those from the
 * entries, so it must see them in time order.
 */
export function objectFilter(wanted: string): (entry: LogEntry) => boolean {
  const owned = new RecentMap<true>(MAX_OWNED);
  const isWantedOrOwned = (name: string | undefined): boolean =>
    name === wanted || owned.get(name ?? "") === true;
  return ({ object, owner }) => {
    if (object && isWantedOrOwned(owner)) owned.set(object, true);
    return isWantedOrOwned(object);
  };
}

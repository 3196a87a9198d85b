// What a page knows of the cluster: the sum of the updates that it has been sent.
import { LOAD_KIND, objectOfKey, OTHER_CLIENTS } from "./keys.ts";
import type { Overview, Rows, Update } from "./protocol.ts";

export type PageState = { readonly [T in keyof Rows]: ReadonlyMap<string, Rows[T]> } & {
  readonly overview?: Overview;
  readonly summarized: boolean;
  /** Set while the page has no contact with its process. */
  readonly lost?: { readonly text: string; readonly sinceMs: number };
};

export const EMPTY: PageState = {
  nodes: new Map(),
  pods: new Map(),
  workloads: new Map(),
  services: new Map(),
  links: new Map(),
  summarized: false,
};

function merged<R>(
  rows: ReadonlyMap<string, R>,
  changes?: Readonly<Record<string, R | null>>,
): ReadonlyMap<string, R> {
  if (!changes) return rows;
  const next = new Map(rows);
  for (const [key, row] of Object.entries(changes)) {
    if (row) next.set(key, row);
    else next.delete(key);
  }
  return next;
}

export const updated = (state: PageState, update: Update): PageState => ({
  overview: update.overview ?? state.overview,
  summarized: update.summarized ?? state.summarized,
  nodes: merged(state.nodes, update.nodes),
  pods: merged(state.pods, update.pods),
  workloads: merged(state.workloads, update.workloads),
  services: merged(state.services, update.services),
  links: merged(state.links, update.links),
});

/** Which parts of the page are known to be true now. */
export interface Trust {
  /** Components, loads and traffic, which the supervisor reports. */
  readonly processes: boolean;
  /** All that comes from the API server. */
  readonly objects: boolean;
}

export function trustIn({ overview, lost }: PageState): Trust {
  const processes = overview !== undefined && !lost && !overview.isSupervisorSilent;
  return { processes, objects: processes && overview.objects === "current" };
}

const SHORT_KINDS: Readonly<Record<string, string>> = {
  Service: "svc",
  Deployment: "deploy",
  StatefulSet: "sts",
  DaemonSet: "ds",
  ReplicaSet: "rs",
  PersistentVolumeClaim: "pvc",
  HorizontalPodAutoscaler: "hpa",
};

/** The name of an object as kubectl takes it, such as `svc/web`, or the words for a thing that is no object. */
export function titleOf(key: string): string {
  const { kind, name } = objectOfKey(key);
  if (key === OTHER_CLIENTS) return "Other clients";
  return kind === LOAD_KIND ? "Load" : `${SHORT_KINDS[kind] ?? kind.toLowerCase()}/${name}`;
}

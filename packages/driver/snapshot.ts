import { setMaxListeners } from "node:events";
import { TimeoutError } from "#base/clock";
import { messageOf, UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import { diagnose, diagnoseAll, type Subject } from "#diagnosis/diagnose";
import type { Diagnosis } from "#diagnosis/finding";
import { rulesIn } from "#faults/rules";
import { NETWORK_SOURCES, SOURCES, type Objects, type Snapshot, type Source } from "#diagnosis/snapshot";
import { suggestion } from "#input/validate";
import { isExpected, noneIfNotServed } from "#kube/api-error";
import { BACKEND_EVENTS_NAMESPACE } from "#kube/backend-events";
import { KEDA_GROUP } from "#kube/keda/objects";
import { isPodActive } from "#kube/pods";
import {
  events,
  groupOf,
  leases,
  mutatingWebhookConfigurations,
  validatingWebhookConfigurations,
  type Resource,
} from "#kube/resources";
import type { Pod } from "#kube/types";
import type { ClusterStatus } from "#proto/supervisor";
import type { ContainerReading } from "#protocol/messages/container-reading";
import type { PlacementExplanation } from "#protocol/messages/placement";
import { DESCHEDULER, runtimeOf } from "#protocol/names/component-names";
import type { ClusterAccess } from "./cluster-driver.ts";
import { readNetwork } from "./network-snapshot.ts";

const LIST_TIMEOUT = realSeconds(15);
const READING_TIMEOUT = realSeconds(3);
const MAX_PLACEMENTS = 50;
const DESCHEDULER_PASSES = 10;

const isOutage = (error: unknown): boolean => isExpected(error) || error instanceof TimeoutError;

async function readWebhooks(
  api: ClusterAccess["api"],
  signal: AbortSignal,
): Promise<Pick<Snapshot, "webhookConfigurations" | "webhookEvents">> {
  const kinds = [mutatingWebhookConfigurations, validatingWebhookConfigurations];
  const webhookConfigurations = (
    await Promise.all(kinds.map((kind) => api.list(kind, undefined, signal)))
  ).flat();
  if (webhookConfigurations.length === 0) return {};
  return { webhookConfigurations, webhookEvents: await api.list(events, BACKEND_EVENTS_NAMESPACE, signal) };
}

async function readObjects(
  { api, clock }: ClusterAccess,
  status: ClusterStatus,
  namespace?: string,
): Promise<Objects & Pick<Snapshot, "leases" | "network">> {
  const sources: [string, Resource<unknown>][] = Object.entries({ ...SOURCES, leases });
  return clock.within(LIST_TIMEOUT, async (signal) => {
    setMaxListeners(sources.length + Object.keys(NETWORK_SOURCES).length + 5, signal);
    const lists = sources.map(async ([source, resource]) => {
      const list = api.list(resource, resource === leases ? "kube-system" : namespace, signal);
      // An external cluster may have no KEDA.
      return [
        source,
        await (groupOf(resource.apiVersion) === KEDA_GROUP ? list.catch(noneIfNotServed) : list),
      ];
    });
    const [entries, webhooks] = await Promise.all([Promise.all(lists), readWebhooks(api, signal)]);
    const objects = Object.fromEntries(entries) as Objects;
    return { ...objects, ...webhooks, network: await readNetwork(api, objects, status, signal) };
  });
}

/** Reads what a diagnosis needs, in one namespace or in all. A component that is down or slow is left out. */
export async function takeSnapshot(access: ClusterAccess, namespace?: string): Promise<Snapshot> {
  const { control, clock } = access;
  const status = await control.status();
  const { components } = status;
  const stateOf = (wanted: string): string | undefined =>
    components.find(({ name }) => name === wanted)?.state;
  const withoutObjects = (unreadable: string): Snapshot => ({
    nowMs: clock.now().epochMs,
    components,
    unreadable,
  });
  // A frozen server accepts connections, so asking it would only spend the time limit.
  if (stateOf("api-server") === "paused") return withoutObjects("the API server is paused");
  let objects: Objects;
  try {
    objects = await readObjects(access, status, namespace);
  } catch (error) {
    if (!isOutage(error)) throw error;
    return withoutObjects(
      error instanceof TimeoutError ? `the API server gave ${error.message}` : messageOf(error),
    );
  }

  /** `component` is a name, or `GROUP/leader`. */
  const readIfUp = async <T>(component: string, read: () => Promise<T>): Promise<T | undefined> => {
    const isUp = components.some(
      ({ name, state, leader }) =>
        state === "running" &&
        (name === component || (leader && component === `${name.split("/")[0]}/leader`)),
    );
    if (!isUp) return undefined;
    return read().catch((error: unknown) => {
      if (!isOutage(error)) throw error;
      return undefined;
    });
  };
  const pods = (objects.pods ?? []).filter(isPodActive);
  const unplaced = pods.filter(({ spec }) => !spec.nodeName).slice(0, MAX_PLACEMENTS);
  const nodes = new Set(pods.flatMap(({ spec }) => spec.nodeName ?? []));
  const readDecisions = (): Promise<Snapshot["decisions"]> =>
    readIfUp("hpa/leader", () => control.autoscalerDecisions({ namespace, last: 1 }, READING_TIMEOUT));
  const readPlacement = async ({
    metadata: { uid },
  }: Pod): Promise<[string, PlacementExplanation | null]> => {
    const placement = await readIfUp("scheduler/leader", () => control.placementOf(uid, READING_TIMEOUT));
    return [uid, placement ?? null];
  };
  const readContainers = async (node: string): Promise<ContainerReading[]> =>
    (await readIfUp(runtimeOf(node), () => control.containersOn(node, READING_TIMEOUT))) ?? [];
  const [deschedulerPasses, refusals, decisions, placements, readings] = await Promise.all([
    readIfUp(DESCHEDULER, async () =>
      control.deschedulerPasses?.({ last: DESCHEDULER_PASSES }, READING_TIMEOUT),
    ),
    readIfUp("api-server", () => control.refusals(READING_TIMEOUT)),
    [objects.autoscalers, objects.scaledObjects, objects.scaledJobs].some((list) => list?.length)
      ? readDecisions()
      : [],
    Promise.all(unplaced.map(readPlacement)),
    Promise.all([...nodes].map(readContainers)),
  ]);
  return {
    ...objects,
    nowMs: clock.now().epochMs,
    fullFolder: control.fullFolder(),
    components,
    refusals,
    rules: rulesIn(status),
    decisions,
    deschedulerPasses,
    placements: Object.fromEntries(placements),
    readings: readings.flat(),
  };
}

/** Diagnoses an object from a fresh snapshot. Gives undefined if there is no such object. */
export const diagnoseLive = async (access: ClusterAccess, subject: Subject): Promise<Diagnosis | undefined> =>
  diagnose(await takeSnapshot(access, subject.namespace), subject);

/** The first workload, in any namespace, whose requests RBAC keeps refusing, with only the findings on that. */
export const diagnoseRefusedWorkload = async (access: ClusterAccess): Promise<Diagnosis | undefined> =>
  diagnoseAll(await takeSnapshot(access))
    .map((each) => ({
      ...each,
      findings: each.findings.filter(({ cause, severity }) => cause === "rbac" && severity === "stuck"),
    }))
    .find(({ findings }) => findings.length > 0);

/** Like `diagnoseLive`, but throws a `UserError` that suggests a similar name if there is no such object. */
export async function diagnoseExisting(access: ClusterAccess, subject: Subject): Promise<Diagnosis> {
  const { kind, namespace, name } = subject;
  const snapshot = await takeSnapshot(access, namespace);
  const diagnosis = diagnose(snapshot, subject);
  if (diagnosis) return diagnosis;
  const source = (Object.keys(SOURCES) as Source[]).find((each) => SOURCES[each].kind === kind);
  const others = ((source && snapshot[source]) ?? []).map(({ metadata }) => metadata.name);
  const where = namespace ? ` in namespace ${namespace}` : "";
  throw new UserError(`${kind} ${name} was not found${where}${suggestion(name, others, "")}`);
}

import { setMaxListeners } from "node:events";
import { TimeoutError, type Clock } from "#base/clock";
import { messageOf } from "#base/errors";
import { realSeconds } from "#base/time";
import { diagnose, type Subject } from "#diagnosis/diagnose";
import type { Diagnosis } from "#diagnosis/finding";
import { SOURCES, type Objects, type Snapshot } from "#diagnosis/snapshot";
import { isExpected } from "#kube/api-error";
import { isPodActive } from "#kube/pods";
import { leases, type Resource } from "#kube/resources";
import type { AnswerOf, QuestionOf, Topic } from "#protocol/messages/questions";
import { runtimeOf } from "#protocol/names/component-names";
import type { Control } from "./control.ts";
import type { HttpApi } from "./http-api.ts";

const READ_LIMIT = realSeconds(15);
const ANSWER_LIMIT = realSeconds(3);
const MAX_PLACEMENTS = 50;

interface Access {
  readonly api: HttpApi;
  readonly control: Control;
  readonly clock: Clock;
}

const isOutage = (error: unknown): boolean => isExpected(error) || error instanceof TimeoutError;

async function readObjects(
  { api, clock }: Access,
  namespace?: string,
): Promise<Objects & Pick<Snapshot, "leases">> {
  const sources: [string, Resource<unknown>][] = Object.entries({ ...SOURCES, leases });
  return clock.within(READ_LIMIT, async (signal) => {
    setMaxListeners(sources.length + 1, signal);
    const lists = sources.map(async ([source, resource]) => [
      source,
      await api.list(resource, resource === leases ? "kube-system" : namespace, signal),
    ]);
    return Object.fromEntries(await Promise.all(lists)) as Objects;
  });
}

/** Of one namespace, or of all. A component that is down or slow only thins the evidence. */
export async function takeSnapshot(access: Access, namespace?: string): Promise<Snapshot> {
  const { control, clock } = access;
  const components = (await control.status()).components;
  const stateOf = (wanted: string): string | undefined =>
    components.find(({ name }) => name === wanted)?.state;
  const blind = (unreadable: string): Snapshot => ({ nowMs: clock.now().epochMs, components, unreadable });
  // A frozen server accepts connections, so asking it would only spend the time limit.
  if (stateOf("api-server") === "paused") return blind("the API server is paused");
  let objects: Objects;
  try {
    objects = await readObjects(access, namespace);
  } catch (error) {
    if (!isOutage(error)) throw error;
    return blind(error instanceof TimeoutError ? `the API server gave ${error.message}` : messageOf(error));
  }

  const ask = async <T extends Topic>(
    whom: string,
    topic: T,
    question: QuestionOf<T>,
  ): Promise<AnswerOf<T> | undefined> => {
    const isUp = components.some(
      ({ name, state, leader }) =>
        state === "running" && (name === whom || (leader && whom === `${name.split("/")[0]}/leader`)),
    );
    if (!isUp) return undefined;
    return control.ask(whom, topic, question, ANSWER_LIMIT).catch((error: unknown) => {
      if (!isOutage(error)) throw error;
      return undefined;
    });
  };
  const pods = (objects.pods ?? []).filter(isPodActive);
  const unplaced = pods.filter(({ spec }) => !spec.nodeName).slice(0, MAX_PLACEMENTS);
  const nodes = new Set(pods.flatMap(({ spec }) => spec.nodeName ?? []));
  const [decisions, placements, readings] = await Promise.all([
    objects.autoscalers?.length ? ask("hpa/leader", "decisions", { namespace, last: 1 }) : [],
    Promise.all(
      unplaced.map(
        async ({ metadata: { uid } }) =>
          [uid, (await ask("scheduler/leader", "placement", { podUid: uid })) ?? null] as const,
      ),
    ),
    Promise.all([...nodes].map(async (node) => (await ask(runtimeOf(node), "containers", null)) ?? [])),
  ]);
  return {
    ...objects,
    nowMs: clock.now().epochMs,
    fullFolder: control.fullFolder(),
    components,
    decisions,
    placements: Object.fromEntries(placements),
    readings: readings.flat(),
  };
}

/** Undefined if there is no such object. */
export const diagnoseLive = async (access: Access, subject: Subject): Promise<Diagnosis | undefined> =>
  diagnose(await takeSnapshot(access, subject.namespace), subject);

// Answers the page's requests for charts, and for the details of the selected workload, node or pod.
import { UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import type { Span } from "#charts/model";
import { describePass, narrowedTo } from "#diagnosis/descheduler-text";
import { describeDecision } from "#diagnosis/hpa-decision-text";
import { lastSeenMs } from "#diagnosis/snapshot-view";
import type { ClusterAccess } from "#driver/cluster-driver";
import { diagnoseLive } from "#driver/snapshot";
import { pollLogNameOf } from "#kube/keda/objects";
import { allContainers, containerStatusesOf } from "#kube/pods";
import { events, pods } from "#kube/resources";
import type { Pod } from "#kube/types";
import { DESCHEDULER } from "#protocol/names/component-names";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import { idOf } from "#record/record";
import type { Recorder } from "#record/recorder/recorder";
import { standInAdvice } from "#report/stand-ins";
import type { NamedObject } from "./keys.ts";
import { clusterCharts, podCharts } from "./model/charts.ts";
import { KEPT_MINUTES } from "./model/gauges.ts";
import type { PageModel } from "./model/page-model.ts";
import type { TrafficModel } from "./model/traffic-model.ts";
import { plainReason } from "./plain-reason.ts";
import type { ContainerRow, EventRow, Fetched, Views, WorkloadDetail, WorkloadRow } from "./protocol.ts";
import { NO_NODE } from "./protocol.ts";

const READ_TIMEOUT = realSeconds(3);
const POD_MINUTES = 3;
const MAX_EVENTS = 20;
const DESCHEDULER_PASSES = 10;
const LOG_BOUNDS = { tailLines: "200", limitBytes: String(128 * 1024) };

export type ViewHandlers = {
  readonly [V in keyof Views]: (
    query: Partial<Views[V]["query"]>,
  ) => Views[V]["answer"] | Promise<Views[V]["answer"]>;
};

export function viewsOf(
  model: PageModel,
  traffic: TrafficModel,
  recorder: Recorder,
  cluster: ClusterAccess,
): ViewHandlers {
  const { api, control, clock } = cluster;
  const fetched = <T>(read: () => Promise<T>): Promise<Fetched<T>> =>
    clock.within(READ_TIMEOUT, read).then(
      (value) => ({ value }),
      (error: unknown) => ({ error: plainReason(error) }),
    );
  const lastMinutes = (minutes: number): Span => {
    const toMs = clock.now().epochMs;
    return { fromMs: toMs - minutes * 60_000, toMs };
  };

  async function eventsOf(namespace: string, fieldSelector: string): Promise<EventRow[]> {
    const { items } = await api.listing(events, namespace, undefined, { fieldSelector });
    const rows = items.map((event) => {
      const { type, reason = "", message = "", series, count = series?.count ?? 1 } = event;
      return { atMs: lastSeenMs(event), warning: type === "Warning", reason, message, count };
    });
    return rows
      .reverse()
      .sort((a, b) => b.atMs - a.atMs)
      .slice(0, MAX_EVENTS);
  }

  const eventsAbout = ({ kind, namespace, name }: NamedObject): Promise<Fetched<EventRow[]>> =>
    fetched(() => eventsOf(namespace, `involvedObject.kind=${kind},involvedObject.name=${name}`));

  function containersOf({ metadata, spec, status }: Pod, isolation: string): ContainerRow[] {
    const statuses = containerStatusesOf({ status });
    const readings = recorder
      .usageOn(spec.nodeName ?? "")
      .map(({ reading }) => reading)
      .filter(({ podUid }) => podUid === metadata.uid);
    return allContainers(spec).map(({ name, image = "" }) => {
      const { restartCount = 0, lastState } = statuses.find((each) => each.name === name) ?? {};
      const exit = lastState?.terminated;
      const standIn = readings.find((reading) => reading.name === name && reading.program === "stand-in");
      return {
        name,
        image,
        standIn: standIn !== undefined,
        advice: standIn && standInAdvice([{ image, profile: standIn.profile }], { isolation })[0],
        restarts: restartCount,
        lastExit: exit && `${exit.reason}, exit code ${exit.exitCode}, at ${exit.finishedAt}`,
      };
    });
  }

  const lastDecisionOf = ({ namespace }: WorkloadRow, name: string): Promise<WorkloadDetail["decision"]> =>
    fetched(async () => {
      const [record] = await control.autoscalerDecisions({ namespace, name, last: 1 });
      return record ? { atMs: record.atMs, ...describeDecision(record) } : null;
    });

  function deschedulingOf(row: WorkloadRow): Promise<WorkloadDetail["descheduling"]> | undefined {
    if (!recorder.components.some(({ name }) => name === DESCHEDULER)) return undefined;
    return fetched(async () => {
      const passes = (await control.deschedulerPasses?.({ last: DESCHEDULER_PASSES })) ?? [];
      const own = passes.map((pass) => narrowedTo(idOf(row.kind, row), pass));
      const shown = own.findLast((pass) => pass.pods.length > 0) ?? own.at(-1);
      return shown ? { atMs: shown.atMs, ...describePass(shown) } : null;
    });
  }

  return {
    charts({ workload = "", minutes = "5" }) {
      if (!(Number(minutes) >= 1 && Number(minutes) <= KEPT_MINUTES)) {
        throw new UserError(`minutes must be from 1 to ${KEPT_MINUTES}`);
      }
      return clusterCharts(recorder, lastMinutes(Number(minutes)), model.tables.workloads.rows.get(workload));
    },

    async why({ kind = "", namespace, name = "" }) {
      const diagnosis = await diagnoseLive(cluster, { kind, namespace: namespace || undefined, name });
      if (diagnosis?.state === "unknown") throw new UserError(diagnosis.standing);
      return diagnosis ?? null;
    },

    node: ({ name = "" }) => model.listOf(model.podsOn(name)),

    async service({ key = "" }) {
      const service = traffic.services.get(key);
      if (!service) return null;
      const { kind, settings } = service;
      const endpoints = kind === "Service" ? model.listOf(traffic.podsBehind(key)) : undefined;
      return { settings, endpoints, events: await eventsAbout(service) };
    },

    async workload({ key = "" }) {
      const row = model.tables.workloads.rows.get(key);
      if (!row) return null;
      const { hpa } = row;
      const [decision, poll, descheduling, events] = await Promise.all([
        hpa && lastDecisionOf(row, hpa.name),
        hpa?.scaledObject ? lastDecisionOf(row, pollLogNameOf("ScaledObject", hpa.scaledObject)) : undefined,
        deschedulingOf(row),
        eventsAbout(row),
      ]);
      return {
        podGroups: model.podGroupsOf(key),
        bounds: model.owners.get(key)?.bounds,
        decision,
        poll,
        descheduling,
        events,
      };
    },

    async pod({ uid = "", container, previous }) {
      const pod = model.pods.get(uid);
      if (!pod && !model.isListed) throw new UserError("pods have not been read yet");
      if (!pod) return null;
      const runsPrograms =
        pod.node !== NO_NODE && nodeKindOf(model.tables.nodes.rows.get(pod.node) ?? {}).runsPrograms;
      const object = api.get(pods, pod);
      const [containers, streaks, events, logs] = await Promise.all([
        fetched(async () => containersOf(await object, (await control.status()).isolation)),
        fetched(async () => (runsPrograms ? control.probeResults(pod.node ?? "", uid) : [])),
        fetched(() => eventsOf(pod.namespace, `involvedObject.uid=${uid}`)),
        fetched(async () => {
          const chosen = container || ((await object).spec.containers[0]?.name ?? "");
          return api.logs(pod, { ...LOG_BOUNDS, container: chosen, previous: String(previous === "true") });
        }),
      ]);
      const results = "value" in streaks ? streaks.value : [];
      const lastFailure = results.findLast(({ result }) => result !== "success")?.message;
      return {
        pod: model.podRow(pod),
        stack: podCharts(recorder, lastMinutes(POD_MINUTES), uid, results),
        probes: "error" in streaks ? streaks : { value: { lastFailure, any: results.length > 0 } },
        containers,
        events,
        logs,
      };
    },
  };
}

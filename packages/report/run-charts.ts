// Chooses and orders the charts of a run's page.
import { formatMs } from "#base/amounts";
import { groupBy, sum } from "#base/collections";
import { plural } from "#base/words";
import type { Chart, TimelineRow, TimelineRows, ChartStack } from "#charts/model";
import { largestOf } from "#charts/scales";
import { fastForwardsIn } from "#judge/fast-forward";
import { during, inForce, type RecordedPod, type RunRecord } from "#record/record";
import { queueCharts, replicaChart, requestCharts, usageCharts } from "./charts.ts";
import { containerGroups, shortNamerOf } from "./containers.ts";
import { drillRows, exitMarks, nodeRow, podRow } from "./timeline-rows.ts";

const MAX_DRAWN = { load: 8, queue: 8, workload: 8, container: 6, node: 30, pod: 200 };

export interface RunCharts {
  readonly stack: ChartStack;
  /** The least eventful subjects, left out where there were too many to draw, such as `12 pods`. */
  readonly omitted: readonly string[];
}

export function runChartsOf(record: RunRecord): RunCharts {
  const { timeline, fromMs } = record;
  const span = { fromMs, toMs: Math.max(record.toMs, fromMs + 1000) };
  const omitted: string[] = [];
  const keep = <T>(noun: keyof typeof MAX_DRAWN, items: readonly T[], interest: (item: T) => number): T[] => {
    const ranked = items.map((item) => ({ item, score: interest(item) })).sort((a, b) => b.score - a.score);
    const kept = new Set(ranked.slice(0, MAX_DRAWN[noun]).map(({ item }) => item));
    if (kept.size < items.length) omitted.push(plural(items.length - kept.size, noun));
    return items.filter((item) => kept.has(item));
  };
  const rowsPanel = (title: string, all: readonly TimelineRow[]): TimelineRows[] =>
    all.length > 0 ? [{ type: "rows", title, rows: all }] : [];

  const seconds = timeline.loads.flatMap((load) => load.seconds);
  const failing = new Set(seconds.flatMap(({ failures }) => failures.map(({ pod }) => pod)));
  const eventfulness = (pod: RecordedPod): number =>
    (failing.has(pod.name) ? 1000 : 0) + 10 * exitMarks(pod).length + during(pod.states, span).length;
  const ownerOf = ({ workload, id }: RecordedPod): string => workload ?? id;
  const byOwner = groupBy(
    timeline.pods.filter(({ states }) => inForce(states, fromMs)?.state !== "gone"),
    ownerOf,
  );

  const loads = keep("load", [...groupBy(timeline.loads, ({ name }) => name)], ([, all]) =>
    sum(all, (load) => sum(load.seconds, ({ failed }) => failed)),
  );
  const workloads = keep("workload", timeline.workloads, ({ id }) =>
    sum(byOwner.get(id) ?? [], eventfulness),
  );
  const containers = keep("container", containerGroups(timeline), (group) =>
    sum(group.containers, ({ usage }) => sum(usage, ({ cpuMillis }) => cpuMillis)),
  );
  const pods = keep("pod", [...byOwner.values()].flat(), eventfulness);
  const nodes = keep("node", timeline.nodes, ({ states }) => states.length);
  const nameOf = shortNamerOf(timeline);
  const panels = [
    ...rowsPanel("Drill", drillRows(record)),
    ...loads.flatMap(([name, all]) => requestCharts(name, all)),
    ...keep("queue", timeline.queues ?? [], ({ samples }) => samples.length).flatMap(queueCharts),
    ...workloads.flatMap(({ id }) => replicaChart(timeline, id)),
    ...rowsPanel(
      "Pods",
      pods.map((pod) => podRow(pod, record, nameOf(pod.id.split("/")[0], pod.name))),
    ),
    ...rowsPanel(
      "Nodes",
      nodes.map((node) => nodeRow(node, record)),
    ),
    ...containers.flatMap((group) => usageCharts(group, record)),
  ];
  const shadedSpans = fastForwardsIn(timeline, span).map(({ speed, ...window }) => ({
    ...window,
    label: `${speed}× fast-forward: ${formatMs(speed * (window.toMs - window.fromMs))} of cluster time`,
  }));
  return { stack: { span, originMs: fromMs, panels, shadedSpans }, omitted };
}

/** Gives the runs' time axes one length, and their charts of the same title one scale. */
export function onOneScale(runs: readonly RunCharts[]): RunCharts[] {
  const lengthMs = largestOf(runs.map(({ stack: { span } }) => span.toMs - span.fromMs));
  const topOf = ({ title }: Chart): number =>
    largestOf(
      runs.flatMap(({ stack: { panels, span } }) =>
        panels
          .flatMap((panel) => (panel.type === "chart" && panel.title === title ? panel.series : []))
          .flatMap(({ points }) => points.filter((_, at) => (points[at + 1]?.[0] ?? Infinity) > span.fromMs))
          .map(([, value]) => value),
      ),
    );
  return runs.map(({ stack, omitted }) => {
    const { fromMs, toMs } = stack.span;
    const rescale = (chart: Chart): Chart => ({
      ...chart,
      minAxisTop: topOf(chart),
      // The shorter run's lines end when it did.
      series: chart.series.map((each) => ({
        ...each,
        points: [...each.points.filter(([atMs]) => atMs < toMs), [toMs, null]],
      })),
    });
    const panels = stack.panels.map((panel) => (panel.type === "chart" ? rescale(panel) : panel));
    return { omitted, stack: { ...stack, span: { fromMs, toMs: fromMs + lengthMs }, panels } };
  });
}

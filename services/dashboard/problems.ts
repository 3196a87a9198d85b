// Gathers all that is wrong in one list, and sums it up.
import { plural } from "#base/words";
import type { Tone } from "#charts/model";
import { keyOfObject, loadKey, objectOfKey } from "./keys.ts";
import { titleOf, trustIn, type PageState } from "./page-state.ts";
import { countWords, POD_STATES, statesIn } from "./pod-states.ts";
import { NO_NODE, type Action, type Health, type LinkRow } from "./protocol.ts";
import { byName } from "./search.ts";
import { bySeverity, isProblem, worstOf } from "./tones.ts";

/** What the details panel shows. An `object` has no row, and `fault` is the form for any fault on traffic. */
export const SELECTION_TYPES = [
  "workload",
  "service",
  "node",
  "pod",
  "link",
  "load",
  "object",
  "fault",
] as const;

export interface Selection {
  readonly type: (typeof SELECTION_TYPES)[number];
  readonly key: string;
}

export interface Problem {
  readonly id: string;
  readonly title: string;
  readonly namespace?: string;
  readonly health: Health;
  readonly opens?: Selection;
  readonly remedies?: readonly (Action & { readonly type: "fault" })[];
}

export const linkTitle = ({ from, to }: Pick<LinkRow, "from" | "to">): string =>
  `${titleOf(from)} → ${titleOf(to)}`;

/** In a large cluster a pod with no controller has no row, so only its node's counts tell of it. */
function unlistedPods({ summarized, nodes, workloads }: PageState): Problem[] {
  if (!summarized || [...workloads.values()].some(({ health }) => isProblem(health))) return [];
  return [...nodes.values()].flatMap(({ name, counts }): Problem | [] => {
    const states = statesIn(counts).filter((state) => state !== "failed" && isProblem(POD_STATES[state]));
    const health = {
      tone: worstOf(...states.map((state) => POD_STATES[state].tone)),
      text: countWords(counts, states),
    };
    const title = name === NO_NODE ? "Pods without a node" : `Pods on ${name}`;
    return states.length > 0 ? { id: title, title, health, opens: { type: "node", key: name } } : [];
  });
}

/** The worst first and, among equals, causes before their effects. */
export function problemsIn(state: PageState): Problem[] {
  const { components = [], rules = [], loads = [], otherProblems = [] } = state.overview ?? {};
  const ofRows = (type: Selection["type"], rows: Iterable<{ key: string; health: Health }>): Problem[] =>
    [...rows]
      .filter(({ health }) => isProblem(health))
      .sort((a, b) => byName(a.key, b.key))
      .map(({ key, health }) => ({
        id: key,
        title: titleOf(key),
        namespace: objectOfKey(key).namespace,
        health,
        opens: { type, key },
      }));
  const all: Problem[] = [
    ...components.map((row) => ({
      id: row.name,
      title: row.name,
      health: row.health,
      remedies: row.remedies.map((verb) => ({ type: "fault", verb, target: row.name }) as const),
    })),
    ...[...state.nodes.values()]
      .filter(({ name, health }) => name !== NO_NODE && isProblem(health))
      .map(({ name, health, remedies }): Problem => ({
        id: `node/${name}`,
        title: `node/${name}`,
        health,
        opens: { type: "node", key: name },
        remedies: remedies.map((verb) => ({ type: "fault", verb, target: `node/${name}` })),
      })),
    ...rules.map(({ id, text, health, remedy }): Problem => ({
      id: `rule ${id}`,
      title: text,
      health,
      remedies: [remedy],
    })),
    ...ofRows("workload", state.workloads.values()),
    ...unlistedPods(state),
    ...ofRows("service", state.services.values()),
    ...ofRows(
      "object",
      otherProblems.map((each) => ({ key: keyOfObject(each), health: each.health })),
    ),
    // A link's faults and dead ends are listed above, and a load's link is listed as the load.
    ...[...state.links.values()]
      .filter(
        ({ basis, flows }) =>
          basis !== "load" &&
          basis !== "selector" &&
          flows.some(({ failures }) => Object.keys(failures).length),
      )
      .map((link): Problem => ({
        id: link.key,
        title: linkTitle(link),
        health: link.health,
        opens: { type: "link", key: link.key },
      })),
    ...loads
      .filter(({ secondsLeft }) => secondsLeft !== undefined)
      .map(({ id, target, namespace, health }): Problem => ({
        id,
        title: `Load on ${target}`,
        namespace,
        health,
        opens: { type: "load", key: loadKey(id) },
      })),
  ];
  return all
    .filter(({ health }) => isProblem(health))
    .sort((a, b) => bySeverity(a.health.tone, b.health.tone));
}

export interface Headline {
  /** Absent if it is not known whether anything is wrong. */
  readonly tone?: Tone;
  readonly text: string;
}

/** Says that nothing was found only once all has been read and looked at, and nothing is still under way. */
export function headlineOf(state: PageState, problems: readonly Problem[]): Headline {
  const { overview, workloads, nodes, lost } = state;
  const trust = trustIn(state);
  if (!trust.processes) return { text: overview || lost ? "No contact" : "Connecting…" };
  const [worst] = problems;
  if (worst)
    return {
      tone: worst.health.tone,
      text: `${trust.objects ? "" : "At least "}${plural(problems.length, "problem")}`,
    };
  if (!trust.objects)
    return { text: overview?.notices.length ? "Health is not known" : "Reading the cluster…" };
  if (overview?.notices.length) return { tone: "warn", text: plural(overview.notices.length, "warning") };
  const changing = [...workloads.values(), ...nodes.values()].filter(({ health }) => health.tone === "busy");
  if (changing.length > 0) return { tone: "busy", text: `${changing.length} in progress` };
  return overview?.diagnosis === "pending"
    ? { text: "Looking for problems…" }
    : { tone: "good", text: "No problems found" };
}

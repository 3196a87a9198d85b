import { render, type JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { messageOf } from "#base/errors";
import { formatTime } from "#charts/scales";
import { TimeCharts } from "#charts/time-charts";
import { commandFor } from "../commands.ts";
import type { Action, WorkloadRow } from "../protocol.ts";
import { perform, usePageState, useView, type PageState } from "./connection.tsx";
import { ControlPlane } from "./control-plane.tsx";
import { ActionButton, PageActionsContext, type PageActions, type Selection } from "./controls.tsx";
import { Load } from "./load.tsx";
import { byName, Nodes } from "./nodes.tsx";
import { NodePanel, PodPanel } from "./panels.tsx";
import { Badge } from "./pods.tsx";
import { Unavailable } from "./sections.tsx";
import { Traffic } from "./traffic.tsx";
import { WorkloadPanel, Workloads } from "./workloads.tsx";
import "./page.css";
import "./cluster.css";

const SPEEDS = [1, 3, 10, 30];
const WINDOW_MINUTES = [1, 3, 15];

function Charts({ workload = "" }: { workload?: string }): JSX.Element {
  const [minutes, setMinutes] = useState(3);
  const { answer, error } = useView("charts", { workload, minutes: String(minutes) });
  return (
    <section class="card" aria-label="Charts">
      <header>
        <h2>Over time</h2>
        <span class="buttons">
          {WINDOW_MINUTES.map((each) => (
            <button aria-pressed={each === minutes} onClick={() => setMinutes(each)}>
              {each} min
            </button>
          ))}
        </span>
      </header>
      <Unavailable reason={error} />
      {answer && <TimeCharts stack={answer} />}
    </section>
  );
}

function Notices({ live: { overview, lostAtMs } }: { live: PageState }): JSX.Element {
  const lost =
    "No contact with the cluster. Everything here is stale. If it was restarted, `kubedrill status` has its new address.";
  const notices = lostAtMs ? [{ text: lost, sinceMs: lostAtMs }] : (overview?.notices ?? []);
  return (
    <div class="notices" role="alert">
      {notices.map(({ text, sinceMs }) => (
        <p key={text}>
          <b>!</b> {text} <small>Seen since {formatTime(sinceMs)}.</small>
        </p>
      ))}
    </div>
  );
}

function Detail({
  live,
  selection,
  workload,
}: {
  live: PageState;
  selection?: Selection;
  workload?: WorkloadRow;
}): JSX.Element | null {
  const card = useRef<HTMLElement>(null);
  // The panel takes the focus, as its place in the tab order is far from the control that opened it.
  useEffect(() => {
    if (selection) card.current?.focus();
  }, [selection]);
  const large = live.summarized;
  const node = selection?.type === "node" ? live.nodes.get(selection.key) : undefined;
  let panel = workload && <WorkloadPanel key={workload.key} row={workload} large={large} />;
  if (selection?.type === "pod") panel = <PodPanel key={selection.key} uid={selection.key} large={large} />;
  if (node) panel = <NodePanel key={node.name} node={node} large={large} />;
  return panel ? (
    <section class="card detail" aria-label="Details" tabIndex={-1} ref={card}>
      {panel}
    </section>
  ) : null;
}

interface LastAction {
  readonly command: string;
  readonly outcome: string;
  readonly failed?: boolean;
}

function Page(): JSX.Element {
  const live = usePageState();
  const [selection, setSelection] = useState<Selection | undefined>(undefined);
  const [chosenKey, setChosenKey] = useState("");
  const [previewed, setPreviewed] = useState<Action | undefined>(undefined);
  const [lastAction, setLastAction] = useState<LastAction | undefined>(undefined);
  const latest = useRef(live);
  const opener = useRef<Element | null>(null);
  latest.current = live;

  const actions = useMemo((): PageActions => {
    const commandOf = (action: Action): string =>
      commandFor(action, latest.current.overview ?? { name: "default", loads: [] });
    return {
      commandOf,
      preview: setPreviewed,
      select(next) {
        opener.current = document.activeElement;
        setSelection(next);
        if (next.type === "workload") setChosenKey(next.key);
        const owner = next.type === "pod" && latest.current.pods.get(next.key)?.workload;
        if (owner) setChosenKey(owner);
      },
      run(action) {
        const command = commandOf(action);
        setPreviewed(undefined);
        setLastAction({ command, outcome: "…" });
        perform(action).then(
          (outcome) => setLastAction({ command, outcome }),
          (error: unknown) => setLastAction({ command, outcome: messageOf(error), failed: true }),
        );
      },
    };
  }, []);

  const workloads = useMemo(
    () =>
      [...live.workloads.values()].sort((a, b) => byName(a.namespace, b.namespace) || byName(a.name, b.name)),
    [live.workloads],
  );
  const workload = live.workloads.get(chosenKey) ?? workloads.find(({ hpa }) => hpa) ?? workloads[0];
  const { name = "", speed = 1, components = [], loads = [], stale = true } = live.overview ?? {};
  const isStale = stale || live.lostAtMs !== undefined;
  const onKeyDown = ({ key }: KeyboardEvent): void => {
    if (key !== "Escape") return;
    setSelection(undefined);
    if (opener.current instanceof HTMLElement) opener.current.focus();
  };

  return (
    <PageActionsContext.Provider value={actions}>
      <header class="top">
        <h1>
          kubedrill <span>{name}</span>
        </h1>
        <Badge tone={isStale ? "warn" : "good"}>{isStale ? "stale" : "live"}</Badge>
        <span class="buttons" role="group" aria-label="Speed">
          <small>Cluster speed</small>
          {[...new Set([...SPEEDS, speed])]
            .sort((a, b) => a - b)
            .map((each) => (
              <ActionButton
                key={each}
                action={{ type: "speed", speed: each }}
                pressed={each === speed}
              >{`${each}×`}</ActionButton>
            ))}
        </span>
      </header>
      <Notices live={live} />
      <main class={isStale ? "stale" : undefined}>
        <ControlPlane components={components} />
        <div class="column">
          <Nodes live={live} />
          <Charts workload={workload?.key} />
        </div>
        <aside class="column" onKeyDown={onKeyDown}>
          <Load services={[...live.services.values()]} loads={loads} />
          <Traffic live={live} />
          <Workloads workloads={workloads} chosen={workload?.key} />
          <Detail live={live} selection={selection} workload={workload} />
        </aside>
      </main>
      <footer class="terminal">
        <p role="status">
          {lastAction && (
            <>
              <code>$ {lastAction.command}</code>{" "}
              <span class={lastAction.failed ? "failed" : undefined}>
                {lastAction.failed ? "✕ " : "→ "}
                {lastAction.outcome}
              </span>
            </>
          )}
        </p>
        {previewed ? (
          <code>{actions.commandOf(previewed)}</code>
        ) : (
          !lastAction && <span>Point at a button to see its command line.</span>
        )}
      </footer>
    </PageActionsContext.Provider>
  );
}

render(<Page />, document.body);

import { render, type JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { messageOf } from "#base/errors";
import { TimeCharts } from "#charts/time-charts";
import { commandFor } from "../commands.ts";
import { trustIn } from "../page-state.ts";
import { headlineOf, problemsIn, SELECTION_TYPES, type Selection } from "../problems.ts";
import type { Action } from "../protocol.ts";
import { byName } from "../search.ts";
import { perform, usePageState, useView } from "./connection.tsx";
import { ControlPlane } from "./control-plane.tsx";
import { PageActionsContext, PendingContext, type PageActions } from "./controls.tsx";
import { Details } from "./details.tsx";
import { keepFocus } from "./focus.tsx";
import { setParameters, useParameters } from "./location.tsx";
import { Nodes } from "./nodes.tsx";
import { Unavailable } from "./sections.tsx";
import { TrustContext } from "./status.tsx";
import { Notices, Problems, Top } from "./summary.tsx";
import { Terminal, type TerminalControls } from "./terminal.tsx";
import { Traffic } from "./traffic.tsx";
import { Workloads } from "./workloads.tsx";
import "./page.css";
import "./cluster.css";
import "./map.css";

const WINDOW_MINUTES = ["1", "3", "15"];

function Charts({ workload = "" }: { workload?: string }): JSX.Element {
  const { minutes: wanted } = useParameters();
  const minutes = WINDOW_MINUTES.find((each) => each === wanted) ?? "3";
  const { answer, error } = useView("charts", { workload, minutes });
  return (
    <section class="card charts" aria-label="Charts" tabIndex={-1}>
      <header>
        <h2>Over time</h2>
        <span class="segments" role="group" aria-label="Period">
          {WINDOW_MINUTES.map((each) => (
            <button aria-pressed={each === minutes} onClick={() => setParameters({ minutes: each })}>
              {each} min
            </button>
          ))}
        </span>
      </header>
      <div class="scrolls">
        <Unavailable reason={error} />
        {answer && <TimeCharts stack={answer} />}
      </div>
    </section>
  );
}

function selectionIn(open = ""): Selection | undefined {
  const type = SELECTION_TYPES.find((each) => open.startsWith(`${each}:`));
  return type && { type, key: open.slice(type.length + 1) };
}

function Page(): JSX.Element {
  const live = usePageState();
  const { open, chart = "" } = useParameters();
  const terminal = useRef<TerminalControls | undefined>(undefined);
  const [pending, setPending] = useState<ReadonlySet<string>>(new Set());
  const latest = useRef(live);
  latest.current = live;

  const actions = useMemo((): PageActions => {
    const underWay = new Set<string>();
    let opener: Element | null = null;
    const commandOf = (action: Action): string =>
      commandFor(action, latest.current.overview ?? { name: "default", loads: [] });
    return {
      commandOf,
      preview: (action) => terminal.current?.preview(action && commandOf(action)),
      select({ type, key }) {
        if (!document.activeElement?.closest(".details")) opener = document.activeElement;
        const ofPod = type === "pod" ? latest.current.pods.get(key)?.workload : undefined;
        const charted = type === "workload" ? key : ofPod;
        setParameters({ open: `${type}:${key}`, ...(charted && { chart: charted }) }, { isStep: true });
      },
      close() {
        setParameters({ open: "" }, { isStep: true });
        if (opener instanceof HTMLElement) opener.focus();
      },
      run(action) {
        const [id, command] = [JSON.stringify(action), commandOf(action)];
        if (underWay.has(id)) return;
        setPending(new Set(underWay.add(id)));
        const report = (outcome: string, failed = false): void =>
          terminal.current?.report({ command, outcome, failed });
        report("working…");
        void perform(action)
          .then(report, (error: unknown) => report(messageOf(error), true))
          .finally(() => {
            underWay.delete(id);
            setPending(new Set(underWay));
          });
      },
    };
  }, []);

  const selection = selectionIn(open);
  const workloads = useMemo(
    () =>
      [...live.workloads.values()].sort((a, b) => byName(a.namespace, b.namespace) || byName(a.name, b.name)),
    [live.workloads],
  );
  const charted = live.workloads.get(chart) ?? workloads.find(({ hpa }) => hpa) ?? workloads[0];
  const { processes, objects } = trustIn(live);
  const trust = useMemo(() => ({ processes, objects }), [processes, objects]);
  const problems = useMemo(() => problemsIn(live), [live]);
  const headline = headlineOf(live, problems);
  const { overview } = live;
  useEffect(() => {
    document.title = `${headline.text} · kubedrill ${overview?.name ?? ""}`;
  }, [headline.text, overview?.name]);
  const onKeyDown = (event: KeyboardEvent): void => {
    // A key that is held down would press a button again, or the remedy that takes its place.
    if (event.key === "Enter" && event.repeat) event.preventDefault();
    if (event.key === "Escape" && selection) actions.close();
  };

  return (
    <PageActionsContext.Provider value={actions}>
      <PendingContext.Provider value={pending}>
        <TrustContext.Provider value={trust}>
          <Top live={live} />
          <Notices live={live} />
          <main
            class={selection && overview ? "with-details" : undefined}
            tabIndex={-1}
            onKeyDown={onKeyDown}
          >
            <Problems
              headline={headline}
              problems={problems}
              isDiagnosisSkipped={overview?.diagnosis === "skipped"}
            />
            {overview && (
              <>
                <div class="cluster">
                  <Traffic live={live} selected={selection?.key} />
                  <Workloads
                    workloads={workloads}
                    selected={selection?.key}
                    isRead={overview.objects !== "unread"}
                  />
                  <Nodes live={live} />
                  <ControlPlane components={overview.components} />
                </div>
                {selection && <Details live={live} selection={selection} />}
                <Charts workload={charted?.key} />
              </>
            )}
          </main>
          <Terminal controls={terminal} />
        </TrustContext.Provider>
      </PendingContext.Provider>
    </PageActionsContext.Provider>
  );
}

render(<Page />, document.body);
keepFocus();

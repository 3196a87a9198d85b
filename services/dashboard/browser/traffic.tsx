import type { JSX } from "preact";
import type { PageState } from "../page-state.ts";
import { usePageActions } from "./controls.tsx";
import { LoadForm, LoadItem } from "./load.tsx";
import { TrafficMap } from "./map.tsx";
import { RuleItem } from "./traffic-faults.tsx";

/** The form for load, the map, and the loads and faults that act on its traffic. */
export function Traffic({ live, selected }: { live: PageState; selected?: string }): JSX.Element {
  const { select } = usePageActions();
  const { loads = [], rules = [], objects = "unread" } = live.overview ?? {};
  return (
    <section class="card" aria-label="Traffic" tabIndex={-1}>
      <header>
        <h2>
          Traffic <small>Open an arrow to break it</small>
        </h2>
        <button onClick={() => select({ type: "fault", key: "" })}>Other faults…</button>
      </header>
      {objects !== "unread" && <LoadForm services={[...live.services.values()]} />}
      <TrafficMap live={live} selected={selected} />
      {loads.length + rules.length > 0 && (
        <ul class="items">
          {loads.map((load) => (
            <LoadItem key={load.id} load={load} />
          ))}
          {rules.map((rule) => (
            <RuleItem key={rule.id} rule={rule} />
          ))}
        </ul>
      )}
    </section>
  );
}

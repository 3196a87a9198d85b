import type { ComponentChildren, JSX } from "preact";
import type { TimelineRow, TimelineRows, Span } from "./model.ts";
import { contains, overlaps, placeAt, placeOver, shareOf } from "./placement.ts";

/** A mark is named beside its symbol if it has this much of the width to itself. */
const ROOM_FOR_LABEL = 0.04;

function LaneRow({
  lane,
  span,
  time,
}: {
  lane: TimelineRow;
  span: Span;
  time: LanesPanelProps["time"];
}): JSX.Element {
  const marks = (lane.marks ?? []).filter(({ atMs }) => contains(span, atMs));
  return (
    <div class="tc-row tc-lane">
      <div class="tc-side tc-key" title={[lane.label, lane.note].join(" ").trim()}>
        <span>{lane.label}</span>
        <small>{lane.note}</small>
      </div>
      <div class="tc-track">
        {lane.segments
          ?.filter((segment) => overlaps(segment, span))
          .map((segment) => (
            <div
              class={`tc-segment tc-${segment.tone}`}
              style={placeOver(span, segment)}
              title={`${time(segment.fromMs)} to ${time(segment.toMs)}: ${segment.label}`}
            >
              <span>{segment.label}</span>
            </div>
          ))}
        {marks.map(({ atMs, tone, symbol, label }, index) => {
          const toMs = marks[index + 1]?.atMs ?? span.toMs;
          const named = !lane.segments && shareOf(span, toMs) - shareOf(span, atMs) > ROOM_FOR_LABEL;
          return (
            <div
              class={`tc-mark tc-${tone}`}
              style={named ? placeOver(span, { fromMs: atMs, toMs }) : placeAt(span, atMs)}
              title={`${time(atMs)} ${label}`}
            >
              <b>{symbol}</b>
              {named && <span>{label}</span>}
            </div>
          );
        })}
      </div>
    </div>
  );
}

interface LanesPanelProps {
  readonly panel: TimelineRows;
  readonly span: Span;
  readonly time: (atMs: number) => string;
  /** Drawn over the lanes. */
  readonly children: ComponentChildren;
}

export function LanesPanel({ panel, span, time, children }: LanesPanelProps): JSX.Element {
  return (
    <section class="tc-lanes" aria-label={panel.title}>
      <h3>{panel.title}</h3>
      {panel.rows.map((lane) => (
        <LaneRow lane={lane} span={span} time={time} />
      ))}
      <div class="tc-over">{children}</div>
    </section>
  );
}

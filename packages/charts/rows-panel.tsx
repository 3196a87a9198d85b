import type { ComponentChildren, JSX } from "preact";
import type { TimelineRow, TimelineRows, Span } from "./model.ts";
import { contains, overlaps, placeAt, placeOver, shareOf } from "./placement.ts";

/** A mark's label is shown beside its symbol if this share of the width is free after it. */
const ROOM_FOR_LABEL = 0.04;

function Row({
  row,
  span,
  time,
}: {
  row: TimelineRow;
  span: Span;
  time: RowsPanelProps["time"];
}): JSX.Element {
  const marks = (row.marks ?? []).filter(({ atMs }) => contains(span, atMs));
  return (
    <div class="tc-row tc-timeline-row">
      <div class="tc-side tc-name">
        <span>{row.label}</span>
        <small>{row.note}</small>
      </div>
      <div class="tc-track">
        {row.segments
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
        {marks.map(({ atMs, tone, symbol, label, details = [] }, index) => {
          const toMs = marks[index + 1]?.atMs ?? span.toMs;
          const hasLabel = !row.segments && shareOf(span, toMs) - shareOf(span, atMs) > ROOM_FOR_LABEL;
          return (
            <div
              class={`tc-mark tc-${tone}`}
              style={hasLabel ? placeOver(span, { fromMs: atMs, toMs }) : placeAt(span, atMs)}
              title={[`${time(atMs)} ${label}`, ...details].join("\n")}
            >
              <b>{symbol}</b>
              {hasLabel && <span>{label}</span>}
            </div>
          );
        })}
      </div>
    </div>
  );
}

interface RowsPanelProps {
  readonly panel: TimelineRows;
  readonly span: Span;
  readonly time: (atMs: number) => string;
  /** Content to draw over the rows. */
  readonly children: ComponentChildren;
}

export function RowsPanel({ panel, span, time, children }: RowsPanelProps): JSX.Element {
  return (
    <section class="tc-timeline" aria-label={panel.title}>
      <h3>{panel.title}</h3>
      {panel.rows.map((row) => (
        <Row row={row} span={span} time={time} />
      ))}
      <div class="tc-over">{children}</div>
    </section>
  );
}

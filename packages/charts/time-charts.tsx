import type { JSX } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { ChartPanel } from "./chart-panel.tsx";
import { RowsPanel } from "./rows-panel.tsx";
import type { Span, ChartStack } from "./model.ts";
import { contains, overlaps, placeAt, placeOver } from "./placement.ts";
import { formatTime, timeTicks } from "./scales.ts";
import "uplot/dist/uPlot.min.css";
import "./theme.css";
import "./charts.css";

const MIN_ZOOM_MS = 1000;
const KEY_STEPS: Readonly<Record<string, number>> = { ArrowLeft: -0.01, ArrowRight: 0.01 };

const between = (a: number, b: number): Span => ({ fromMs: Math.min(a, b), toMs: Math.max(a, b) });

interface TimeChartsProps {
  readonly stack: ChartStack;
  /** A period to highlight. */
  readonly highlight?: Span;
}

/** Draws panels on one time axis, with one cursor. Rendering it again with another stack updates it in place. */
export function TimeCharts({ stack, highlight }: TimeChartsProps): JSX.Element {
  const { originMs, panels, shadedSpans } = stack;
  const axis = useRef<HTMLDivElement>(null);
  const [cursorMs, setCursor] = useState<number | undefined>(undefined);
  const [dragMs, setDrag] = useState<number | undefined>(undefined);
  const [zoom, setZoom] = useState<Span | undefined>(undefined);
  const span = zoom && overlaps(zoom, stack.span) ? zoom : stack.span;
  const lengthMs = span.toMs - span.fromMs;
  const time = (atMs: number): string => formatTime(atMs, originMs, { tenths: true });

  const timeOf = ({ clientX }: PointerEvent): number | undefined => {
    const { left = 0, width = 1 } = axis.current?.getBoundingClientRect() ?? {};
    return clientX < left ? undefined : span.fromMs + Math.min(1, (clientX - left) / width) * lengthMs;
  };
  const dragged = dragMs === undefined ? undefined : between(dragMs, cursorMs ?? span.fromMs);
  const endDrag = (): void => {
    if (dragged && dragged.toMs - dragged.fromMs >= Math.max(MIN_ZOOM_MS, lengthMs / 100)) setZoom(dragged);
    setDrag(undefined);
  };
  const onKeyDown = ({ key }: KeyboardEvent): void => {
    if (key === "Escape") setZoom(undefined);
    const nextMs = (cursorMs ?? span.fromMs) + (KEY_STEPS[key] ?? NaN) * lengthMs;
    if (contains(span, nextMs)) setCursor(nextMs);
  };

  // There can be many timeline rows, and they do not depend on the cursor.
  const staticParts = useMemo(() => {
    const guided = panels
      .flatMap((panel) => (panel.type === "rows" ? panel.rows : []))
      .flatMap(({ marks = [] }) => marks.filter((mark) => mark.hasGuideLine && contains(span, mark.atMs)));
    const backdrop = (): JSX.Element[] => [
      ...shadedSpans
        .filter((shaded) => overlaps(shaded, span))
        .map((shaded) => <div class="tc-shaded" style={placeOver(span, shaded)} />),
      ...guided.map(({ atMs, tone }) => <div class={`tc-rule tc-${tone}`} style={placeAt(span, atMs)} />),
    ];
    return panels.map((panel) =>
      panel.type === "chart" ? (
        backdrop()
      ) : (
        <RowsPanel key={panel.title} panel={panel} span={span} time={time}>
          {backdrop()}
        </RowsPanel>
      ),
    );
  }, [stack, span]);

  const selected = dragged ?? highlight;
  return (
    <div
      class="tc"
      tabIndex={0}
      role="group"
      aria-label="Charts over time. The arrow keys move the cursor."
      onPointerMove={(event) => setCursor(timeOf(event))}
      onPointerDown={(event) => setDrag(event.button === 0 ? timeOf(event) : undefined)}
      onPointerUp={endDrag}
      onPointerLeave={() => {
        endDrag();
        setCursor(undefined);
      }}
      onDblClick={() => setZoom(undefined)}
      onKeyDown={onKeyDown}
    >
      <div class="tc-row tc-axis">
        <div class="tc-side">
          {span === zoom ? <button onClick={() => setZoom(undefined)}>Show all</button> : "Drag to zoom"}
        </div>
        <div class="tc-track" ref={axis}>
          {shadedSpans
            .filter((shaded) => overlaps(shaded, span))
            .map((shaded) => (
              <div class="tc-shaded" style={placeOver(span, shaded)} title={shaded.label}>
                {shaded.label}
              </div>
            ))}
          {timeTicks(span, originMs).map((atMs) => (
            <time style={placeAt(span, atMs)}>{formatTime(atMs, originMs)}</time>
          ))}
          {cursorMs !== undefined && (
            <time class="tc-now" style={placeAt(span, cursorMs)}>
              {time(cursorMs)}
            </time>
          )}
        </div>
      </div>
      {panels.map((panel, index) =>
        panel.type === "chart" ? (
          <ChartPanel key={panel.title} chart={panel} span={span} cursorMs={cursorMs}>
            {staticParts[index]}
          </ChartPanel>
        ) : (
          staticParts[index]
        ),
      )}
      <div class="tc-over">
        {selected && overlaps(selected, span) && (
          <div class="tc-selected" style={placeOver(span, selected)} />
        )}
        {cursorMs !== undefined && <div class="tc-cursor" style={placeAt(span, cursorMs)} />}
      </div>
    </div>
  );
}

import type { JSX, RefObject } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { ChartPanel } from "./chart-panel.tsx";
import { RowsPanel } from "./rows-panel.tsx";
import type { Span, ChartStack } from "./model.ts";
import { contains, overlaps, placeAt, placeOver, shareOf } from "./placement.ts";
import { formatTime, ticksThatFit } from "./scales.ts";
import { afterKey, lengthOf, MIN_ZOOM_MS, revealing, zoomed } from "./zoom.ts";
import "uplot/dist/uPlot.min.css";
import "./theme.css";
import "./charts.css";

const KEYS_HELP = "The arrow keys move the cursor, + and - zoom, and Escape shows all.";

const between = (a: number, b: number): Span => ({ fromMs: Math.min(a, b), toMs: Math.max(a, b) });

function useWidth(element: RefObject<HTMLElement | null>): number {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = (): void => setWidth(element.current?.clientWidth ?? 0);
    const resizes = new ResizeObserver(measure);
    if (element.current) resizes.observe(element.current);
    measure();
    return () => resizes.disconnect();
  }, []);
  return width;
}

interface TimeChartsProps {
  readonly stack: ChartStack;
  /** A period to highlight. */
  readonly highlight?: Span;
  /** A period to zoom to, as far as it takes to see it. Each new object zooms once. */
  readonly reveal?: Span;
}

/** Draws panels on one time axis, with one cursor. Rendering it again with another stack updates it in place. */
export function TimeCharts({ stack, highlight, reveal }: TimeChartsProps): JSX.Element {
  const { originMs, panels, shadedSpans } = stack;
  const axis = useRef<HTMLDivElement>(null);
  const axisWidth = useWidth(axis);
  const [cursorMs, setCursor] = useState<number | undefined>(undefined);
  const [dragMs, setDrag] = useState<number | undefined>(undefined);
  const [chosenZoom, setZoom] = useState<Span | undefined>(undefined);
  // The stack of a live page moves on, and may leave the chosen period behind.
  const zoom = chosenZoom && overlaps(chosenZoom, stack.span) ? chosenZoom : undefined;
  const span = zoom ?? stack.span;
  const lengthMs = lengthOf(span);
  const time = (atMs: number): string => formatTime(atMs, originMs, { tenths: true });

  useLayoutEffect(() => {
    if (reveal) setZoom(revealing(stack.span, reveal));
  }, [reveal]);

  const timeOf = ({ clientX, target }: PointerEvent): number | undefined => {
    const { left = 0, width = 1 } = axis.current?.getBoundingClientRect() ?? {};
    if (clientX < left || (target as Element).closest(".tc-zoom")) return undefined;
    return span.fromMs + Math.min(1, (clientX - left) / width) * lengthMs;
  };
  const dragged = dragMs === undefined ? undefined : between(dragMs, cursorMs ?? span.fromMs);
  const endDrag = (): void => {
    if (dragged && lengthOf(dragged) >= Math.max(MIN_ZOOM_MS, lengthMs / 100)) setZoom(dragged);
    setDrag(undefined);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    // With these, the same keys zoom the page or go back.
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const view = afterKey(stack.span, { zoom, cursorMs }, event.key, event.shiftKey);
    if (!view) return;
    event.preventDefault();
    event.stopPropagation();
    setZoom(view.zoom);
    setCursor(view.cursorMs);
  };
  const zoomBy = (factor: number): void => setZoom(zoomed(stack.span, { zoom, cursorMs }, factor).zoom);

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
      aria-label={`Charts over time. ${KEYS_HELP}`}
      onPointerMove={(event) => setCursor(timeOf(event))}
      onPointerDown={(event) => setDrag(event.button === 0 ? timeOf(event) : undefined)}
      onPointerUp={endDrag}
      onPointerCancel={() => setDrag(undefined)}
      onPointerLeave={() => {
        endDrag();
        setCursor(undefined);
      }}
      onDblClick={() => setZoom(undefined)}
      onKeyDown={onKeyDown}
    >
      <div class="tc-row tc-axis">
        {/* A disabled button would lose the focus, so these only say that they are. */}
        <div class="tc-side tc-zoom" title={KEYS_HELP} onDblClick={(event) => event.stopPropagation()}>
          <button aria-label="Zoom in" aria-disabled={lengthMs <= MIN_ZOOM_MS} onClick={() => zoomBy(2)}>
            +
          </button>
          <button aria-label="Zoom out" aria-disabled={!zoom} onClick={() => zoomBy(1 / 2)}>
            −
          </button>
          <button aria-disabled={!zoom} onClick={() => setZoom(undefined)}>
            Show all
          </button>
          <span>or drag</span>
        </div>
        <div class="tc-track" ref={axis}>
          {shadedSpans
            .filter((shaded) => overlaps(shaded, span))
            .map((shaded) => (
              <div class="tc-shaded" style={placeOver(span, shaded)} title={shaded.label}>
                {shaded.label}
              </div>
            ))}
          {ticksThatFit(span, originMs, axisWidth).map((atMs) => (
            <time style={placeAt(span, atMs)}>{formatTime(atMs, originMs)}</time>
          ))}
          {cursorMs !== undefined && (
            <time
              class="tc-now"
              style={{ ...placeAt(span, cursorMs), translate: `${-100 * shareOf(span, cursorMs)}%` }}
            >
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

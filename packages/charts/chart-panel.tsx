import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import uPlot from "uplot";
import type { Chart, Series, Span } from "./model.ts";
import { align, axisTop, formatValue, largestOf, valueAt } from "./scales.ts";

const HEIGHT = 84;
const COLOURS = 6;
/** Dash patterns. Five of them with six colours make thirty series distinct. */
const DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3], [4, 6]];

const colourOf = ({ tone }: Series, index: number): string => `--${tone ?? `series-${index % COLOURS}`}`;
const dashOf = ({ dash }: Series, index: number): number[] => DASHES[(dash ?? index) % DASHES.length] ?? [];

function createPlot(element: HTMLElement, series: readonly Series[]): uPlot {
  const options: uPlot.Options = {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [2, 0, 1, 0],
    legend: { show: false },
    cursor: { show: false },
    axes: [{ show: false }, { show: false }],
    scales: { x: { time: false }, y: { auto: false } },
    series: [
      {},
      ...series.map((each, index): uPlot.Series => {
        // Read at each draw, so that a change of theme needs only a redraw.
        const colour = (): string => getComputedStyle(element).getPropertyValue(colourOf(each, index));
        return {
          stroke: colour,
          fill: each.filled ? () => `${colour()}30` : undefined,
          width: 1.75,
          dash: dashOf(each, index).map((length) => length * devicePixelRatio),
          paths: uPlot.paths.stepped?.({ align: 1 }),
          points: { show: false },
        };
      }),
    ],
  };
  return new uPlot(options, [[], ...series.map(() => [])], element);
}

interface ChartPanelProps {
  readonly chart: Chart;
  readonly span: Span;
  readonly cursorMs?: number;
  /** Content to draw behind the series. */
  readonly children: ComponentChildren;
}

export function ChartPanel({ chart, span, cursorMs, children }: ChartPanelProps): JSX.Element {
  const { title, unit, series } = chart;
  const container = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const data = useMemo(() => align(series, span), [series, span.fromMs, span.toMs]);
  const peaks = useMemo(() => data.slice(1).map(largestOf), [data]);
  const top = axisTop(largestOf([...peaks, chart.minAxisTop ?? 0]), unit);
  const styleKey = series.map(({ tone, dash, filled }) => `${tone} ${dash} ${filled}`).join();

  useLayoutEffect(() => {
    const element = container.current;
    if (!element) return undefined;
    const created = createPlot(element, series);
    plot.current = created;
    const resizes = new ResizeObserver(() => created.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizes.observe(element);
    const theme = matchMedia("(prefers-color-scheme: dark)");
    const redraw = (): void => created.redraw(false);
    theme.addEventListener("change", redraw);
    return () => {
      theme.removeEventListener("change", redraw);
      resizes.disconnect();
      created.destroy();
    };
  }, [styleKey]);

  useLayoutEffect(() => {
    const current = plot.current;
    current?.batch(() => {
      current.setData(data, false);
      current.setScale("x", { min: span.fromMs, max: span.toMs });
      current.setScale("y", { min: 0, max: top });
    });
  }, [data, styleKey, top]);

  const legendValue = ({ points }: Series, index: number): string => {
    if (!data[index + 1]?.some((value) => value !== null)) return "no data";
    if (cursorMs === undefined) return `max ${formatValue(peaks[index] ?? 0, unit)}`;
    const value = valueAt(points, cursorMs);
    return value === null ? "–" : formatValue(value, unit);
  };

  return (
    <section class="tc-row tc-chart" aria-label={title}>
      <div class="tc-side tc-legend">
        <h3>{title}</h3>
        {series.map((each, index) => (
          <div class="tc-key" key={each.label}>
            <svg width="22" height="8" aria-hidden="true">
              <path
                d="M0 4H22"
                stroke={`var(${colourOf(each, index)})`}
                stroke-dasharray={dashOf(each, index).join(" ")}
              />
            </svg>
            <span>{each.label}</span>
            <output>{legendValue(each, index)}</output>
          </div>
        ))}
      </div>
      <div class="tc-track">
        {children}
        <div class="tc-plot" style={{ height: `${HEIGHT}px` }}>
          {[top, top / 2, 0].map((value) => (
            <span class="tc-level" style={{ bottom: `${(value / top) * 100}%` }}>
              <span>{value > 0 ? formatValue(value, unit) : ""}</span>
            </span>
          ))}
          <div ref={container} />
        </div>
      </div>
    </section>
  );
}

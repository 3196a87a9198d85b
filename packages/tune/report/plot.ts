// Plots cost against the share of good requests, as SVG that needs no script.
import { formatGoodShare } from "#base/amounts";
import { COST_NAMES } from "#judge/cost-measures";
import { sameJson } from "#kube/meta";
import { markup, type Content, type Markup } from "#report/markup";
import { costText, type Row, type TuneResult } from "./result.ts";
import { statusText, valueText } from "./text.ts";

const HEIGHT = 380;
const MARGIN = { left: 70, right: 28, top: 34, bottom: 46 };

type Plotted = Row & { readonly cost: number; readonly goodShare: number };

const isPlotted = (row: Row): row is Plotted => row.cost !== undefined && row.goodShare !== undefined;
/** 3 for 99.9%. */
const ninesOf = (share: number): number => -Math.log10(1 - share);
const toneOf = ({ status }: Row): string => (status === "pass" ? "good" : status === "fail" ? "bad" : "idle");

function costTicks(costs: readonly number[]): number[] {
  const least = Math.min(...costs);
  const most = Math.max(...costs);
  const rough = (most - least || most || 1) / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.max(0, Math.ceil(least / step) - 1);
  return Array.from({ length: Math.floor(most / step) + 2 - first }, (_, index) => (first + index) * step);
}

/** A circle for a setting that passed, a square for one that failed, and a diamond for any other. */
function shape(x: number, y: number, tone: string, isFilled: boolean): Markup {
  const paint = `stroke: var(--${tone}); stroke-width: 1.5; fill: var(--${isFilled ? tone : "surface"})`;
  if (tone === "good") return markup`<circle cx="${x}" cy="${y}" r="5" style="${paint}"/>`;
  const turn = tone === "bad" ? 0 : 45;
  return markup`<rect x="${x - 4}" y="${y - 4}" width="8" height="8" transform="rotate(${turn} ${x} ${y})" style="${paint}"/>`;
}

const label = (
  x: number | string,
  y: number,
  anchor: string,
  text: string,
  style = "fill: var(--faint)",
): Markup =>
  markup`<text x="${x}" y="${y}" text-anchor="${anchor}" dominant-baseline="middle" style="font-size: 12px; ${style}">${text}</text>`;

const LEGEND = [
  ["good", true, "passed"],
  ["bad", true, "failed"],
  ["bad", false, "stopped, as it had failed"],
  ["idle", false, "stopped, as it cost more"],
] as const;

/** Nothing if no setting has both a cost and requests. */
export function plotOf(result: TuneResult): Content {
  const { today, winner, tried, targetShare, settings } = result;
  const rows = [today, ...tried.filter(({ values }) => !sameJson(values, today.values))].filter(isPlotted);
  if (rows.length === 0) return undefined;
  const shares = [...rows.map(({ goodShare }) => goodShare), targetShare ?? 1];
  const nines = shares.filter((share) => share < 1).map(ninesOf);
  const fewest = Math.floor(Math.min(2, ...nines) + 1e-6);
  // The top line stands for 100%, which a scale of nines never reaches.
  const top = Math.ceil(Math.max(2, ...nines) - 1e-6) + 1;
  const ticks = costTicks(rows.map(({ cost }) => cost));
  const [leftCost = 0, rightCost = 1] = [ticks[0], ticks.at(-1)];
  const bottom = HEIGHT - MARGIN.bottom;
  // Positions across are percentages, so that the plot fits any width and its text keeps its size.
  const xOf = (cost: number): string => `${((100 * (cost - leftCost)) / (rightCost - leftCost)).toFixed(1)}%`;
  const yOf = (share: number): number =>
    Math.round(bottom - ((bottom - MARGIN.top) * (Math.min(top, ninesOf(share)) - fewest)) / (top - fewest));
  const rule = (y: number, style: string): Markup =>
    markup`<line x1="0" x2="100%" y1="${y}" y2="${y}" style="${style}"/>`;

  const grid = Array.from({ length: top - fewest + 1 }, (_, index) => {
    const share = fewest + index === top ? 1 : 1 - 10 ** -(fewest + index);
    return [rule(yOf(share), "stroke: var(--line)"), label(-10, yOf(share), "end", formatGoodShare(share))];
  });
  const target = targetShare !== undefined && [
    rule(yOf(targetShare), "stroke: var(--warn); stroke-dasharray: 6 4; stroke-width: 1.5"),
    label(
      "100%",
      // Beneath the lowest line are the labels of costs.
      yOf(targetShare) + (yOf(targetShare) > bottom - 11 ? -11 : 11),
      "end",
      `objective ${formatGoodShare(targetShare)}`,
      "fill: var(--warn)",
    ),
  ];
  const points = rows.map((row) => {
    const values = settings.map(({ name }, axis) => `${name}: ${valueText(row.values[axis])}`);
    const title = [
      ...values,
      costText(row.cost, result),
      [statusText(row), row.why].filter(Boolean).join(": "),
    ];
    return markup`<g><title>${title.join("\n")}</title><svg x="${xOf(row.cost)}" overflow="visible">${shape(0, yOf(row.goodShare), toneOf(row), row.figures !== undefined)}</svg></g>`;
  });
  const marked = (
    [
      [today, "today", -19],
      [winner, "winner", 21],
    ] as const
  ).map(([row, name, dy]) => {
    if (!row || !isPlotted(row)) return undefined;
    const [x, y] = [xOf(row.cost), yOf(row.goodShare)];
    const style =
      "fill: var(--text); font-weight: 700; paint-order: stroke; stroke: var(--surface); stroke-width: 4";
    return markup`<circle cx="${x}" cy="${y}" r="10" style="fill: none; stroke: var(--text); stroke-width: 1.5"/>${label(x, y + dy, "middle", name, style)}`;
  });
  const legend = LEGEND.map(
    ([tone, isFilled, text]) =>
      markup`<svg width="14" height="12" aria-hidden="true">${shape(7, 6, tone, isFilled)}</svg> ${text} &nbsp; `,
  );
  const costName = COST_NAMES[result.minimize];
  const costLabels = ticks.map((cost) => label(xOf(cost), bottom + 16, "middle", costText(cost, result)));
  return markup`<div style="padding: 0 ${MARGIN.right}px 0 ${MARGIN.left}px"><svg width="100%" height="${HEIGHT}" overflow="visible" role="img" aria-label="Good requests against ${costName}">
${grid}<svg class="ticks" overflow="visible">${costLabels}</svg>
${label("50%", HEIGHT - 8, "middle", costName)}${label(-MARGIN.left, 4, "start", "good requests")}${target}${points}${marked}</svg></div>
<p class="faint">${legend}</p>
<p class="faint">A run that was stopped is drawn at its projected cost, and at the best share that it could still have reached.</p>`;
}

// Draws the charts of a report. The rest of the page needs no script.
import { render } from "preact";
import type { Span, ChartStack } from "#charts/model";
import { TimeCharts } from "#charts/time-charts";
import "./report.css";

function drawRun(run: Element): void {
  const container = run.querySelector<HTMLElement>("[data-stack]");
  if (!container) return;
  const stack = JSON.parse(container.dataset.stack ?? "") as ChartStack;
  const draw = (highlight?: Span): void =>
    render(<TimeCharts stack={stack} highlight={highlight} />, container);
  container.replaceChildren();
  draw();
  for (const burst of run.querySelectorAll<HTMLElement>("[data-from]")) {
    const show = (): void => draw({ fromMs: Number(burst.dataset.from), toMs: Number(burst.dataset.to) });
    burst.addEventListener("pointerenter", show);
    burst.addEventListener("focus", show);
    burst.addEventListener("pointerleave", () => document.activeElement !== burst && draw());
    burst.addEventListener("blur", () => draw());
  }
}

document.querySelectorAll("[data-run]").forEach(drawRun);

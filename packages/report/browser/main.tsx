// Draws the charts of a report. All else on the page is there without it.
import { render } from "preact";
import type { Span, ChartStack } from "#charts/model";
import { TimeCharts } from "#charts/time-charts";
import "./report.css";

function drawRun(run: Element): void {
  const holder = run.querySelector<HTMLElement>("[data-stack]");
  if (!holder) return;
  const stack = JSON.parse(holder.dataset.stack ?? "") as ChartStack;
  const draw = (highlight?: Span): void => render(<TimeCharts stack={stack} highlight={highlight} />, holder);
  holder.replaceChildren();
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

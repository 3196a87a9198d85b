// Draws the charts of a report, and ties its bursts to them. The rest of the page needs no script.
import { render } from "preact";
import type { Span, ChartStack } from "#charts/model";
import { TimeCharts } from "#charts/time-charts";
import "./report.css";

/** Brings the chart of that title into view, or the top of the charts if it was left out, and gives them the keys. */
function scrollToChart(container: HTMLElement, title: string | undefined): void {
  const chart = [...container.querySelectorAll("section")].find(
    (each) => each.getAttribute("aria-label") === title,
  );
  container.querySelector<HTMLElement>("[tabindex]")?.focus({ preventScroll: true });
  (chart ?? container).scrollIntoView({ block: chart ? "center" : "start" });
}

function drawRun(run: Element): void {
  const container = run.querySelector<HTMLElement>("[data-stack]");
  if (!container) return;
  const stack = JSON.parse(container.dataset.stack ?? "") as ChartStack;
  let chosen: Span | undefined;
  const draw = (highlight = chosen): void =>
    render(<TimeCharts stack={stack} highlight={highlight} reveal={chosen} />, container);
  container.replaceChildren();
  draw();
  for (const burst of run.querySelectorAll<HTMLElement>("[data-from]")) {
    const span = { fromMs: Number(burst.dataset.from), toMs: Number(burst.dataset.to) };
    const button = Object.assign(document.createElement("button"), { textContent: "Show in the timeline" });
    const context = burst.querySelector(".faint");
    context?.append(context.hasChildNodes() ? " · " : "", button);
    for (const type of ["pointerenter", "focusin"]) burst.addEventListener(type, () => draw(span));
    for (const type of ["pointerleave", "focusout"]) burst.addEventListener(type, () => draw());
    burst.addEventListener("click", ({ target }) => {
      // A drag that selects text also ends in a click.
      if (target !== button && getSelection()?.isCollapsed === false) return;
      chosen = { ...span };
      draw();
      scrollToChart(container, burst.dataset.chart);
    });
  }
}

document.querySelectorAll("[data-run]").forEach(drawRun);

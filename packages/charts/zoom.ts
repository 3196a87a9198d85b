// Works out which period a stack of charts shows, as it is zoomed and moved through.
import type { Span } from "./model.ts";
import { contains, shareOf } from "./placement.ts";

export const MIN_ZOOM_MS = 1000;
/** A period that is revealed takes at least this share of the axis, unless that would show less than MIN_CONTEXT_MS. */
const MIN_REVEALED_SHARE = 0.1;
const MIN_CONTEXT_MS = 30_000;

export interface View {
  /** The period that is shown. Without it, the whole stack is. */
  readonly zoom?: Span;
  readonly cursorMs?: number;
}

export const lengthOf = ({ fromMs, toMs }: Span): number => toMs - fromMs;

/** A period of that length, moved as little as it takes to lie within the whole. Undefined if it would cover the whole. */
function within(whole: Span, fromMs: number, lengthMs: number): Span | undefined {
  if (lengthMs >= lengthOf(whole)) return undefined;
  const startMs = Math.min(Math.max(fromMs, whole.fromMs), whole.toMs - lengthMs);
  return { fromMs: startMs, toMs: startMs + lengthMs };
}

/** Magnifies the view by a factor. The cursor keeps its place on the axis, and without one the middle does. */
export function zoomed(whole: Span, { zoom: span = whole, cursorMs }: View, factor: number): View {
  const share = cursorMs === undefined ? 0.5 : shareOf(span, cursorMs);
  const lengthMs = Math.max(MIN_ZOOM_MS, lengthOf(span) / factor);
  return { cursorMs, zoom: within(whole, span.fromMs + share * (lengthOf(span) - lengthMs), lengthMs) };
}

/** Puts the cursor at a time, and moves a zoomed period along if the cursor would leave it. */
function withCursorAt(whole: Span, { zoom }: View, atMs: number): View {
  const cursorMs = Math.min(Math.max(atMs, whole.fromMs), whole.toMs);
  if (!zoom || contains(zoom, cursorMs)) return { zoom, cursorMs };
  const fromMs = cursorMs < zoom.fromMs ? cursorMs : cursorMs - lengthOf(zoom);
  return { cursorMs, zoom: within(whole, fromMs, lengthOf(zoom)) };
}

/** The view after a key is pressed. Undefined if the key means nothing to charts. */
export function afterKey(whole: Span, view: View, key: string, isShifted = false): View | undefined {
  const span = view.zoom ?? whole;
  const stepMs = lengthOf(span) / (isShifted ? 10 : 100);
  switch (key) {
    case "ArrowLeft":
      return withCursorAt(whole, view, (view.cursorMs ?? span.toMs) - stepMs);
    case "ArrowRight":
      return withCursorAt(whole, view, (view.cursorMs ?? span.fromMs) + stepMs);
    case "Home":
      return withCursorAt(whole, view, whole.fromMs);
    case "End":
      return withCursorAt(whole, view, whole.toMs);
    // On many keyboards, "+" is "=" with Shift.
    case "+":
    case "=":
      return zoomed(whole, view, 2);
    case "-":
      return zoomed(whole, view, 1 / 2);
    case "Escape":
      return view.zoom && { cursorMs: view.cursorMs };
    default:
      return undefined;
  }
}

/** The zoom at which a period is wide enough to see, with what came before and after it. */
export function revealing(whole: Span, period: Span): Span | undefined {
  const lengthMs = Math.max(MIN_CONTEXT_MS, lengthOf(period) / MIN_REVEALED_SHARE);
  return within(whole, (period.fromMs + period.toMs - lengthMs) / 2, lengthMs);
}

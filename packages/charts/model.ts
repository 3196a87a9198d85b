// What a stack of charts shows, as plain data: it can be made in one process and drawn in a browser.

/** Times are Unix milliseconds. */
export interface Span {
  readonly fromMs: number;
  readonly toMs: number;
}

export type Unit = "count" | "perSecond" | "ms" | "millicores" | "bytes" | "share";

/** What something means. Each has a colour, and a pattern or a symbol for those who cannot tell colours apart. */
export type Tone = "good" | "busy" | "warn" | "bad" | "leaving" | "idle";

/** A null value is a gap. */
export type Point = readonly [atMs: number, value: number | null];

export interface Series {
  /** Unique in its chart. */
  readonly label: string;
  /** Oldest first. A value holds until the next point, and the last until the chart ends. */
  readonly points: readonly Point[];
  /** Without one, it takes the colour of its place in the chart. */
  readonly tone?: Tone;
  readonly filled?: boolean;
}

export interface Chart {
  readonly type: "chart";
  /** Unique in its stack. */
  readonly title: string;
  readonly unit: Unit;
  readonly series: readonly Series[];
  /** Its axis reaches at least this far, so that two charts can share a scale. */
  readonly minAxisTop?: number;
}

export interface Segment extends Span {
  readonly tone: Tone;
  readonly label: string;
}

export interface Mark {
  readonly atMs: number;
  readonly tone: Tone;
  /** One character. */
  readonly symbol: string;
  readonly label: string;
  /** Whether a line runs from it through every panel. */
  readonly hasGuideLine?: boolean;
}

export interface TimelineRow {
  readonly label: string;
  readonly note?: string;
  readonly segments?: readonly Segment[];
  readonly marks?: readonly Mark[];
}

export interface TimelineRows {
  readonly type: "lanes";
  /** Unique in its stack. */
  readonly title: string;
  readonly rows: readonly TimelineRow[];
}

export interface ChartStack {
  readonly span: Span;
  /** The axis counts from here. Without it, the axis shows the time of day. */
  readonly originMs?: number;
  readonly panels: readonly (Chart | TimelineRows)[];
  /** Shaded through every panel. */
  readonly shadedSpans: readonly (Span & { readonly label: string })[];
}

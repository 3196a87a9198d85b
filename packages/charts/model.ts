// Charts as plain data, so that one process can build them and a browser can draw them.

/** A period of time, in Unix milliseconds. */
export interface Span {
  readonly fromMs: number;
  readonly toMs: number;
}

export type Unit = "count" | "perSecond" | "ms" | "millicores" | "bytes" | "share";

/**
 * The status that a colour stands for. Each also has a pattern or a symbol, for those who cannot tell colours apart.
 */
export type Tone = "good" | "busy" | "warn" | "bad" | "leaving" | "idle";

/** A value at a time. A null value starts a gap. */
export type Point = readonly [atMs: number, value: number | null];

export interface Series {
  /** Unique in its chart. */
  readonly label: string;
  /** Oldest first. A value holds until the next point, and the last until the chart ends. */
  readonly points: readonly Point[];
  /** Without a tone, a series is coloured by its position in the chart. */
  readonly tone?: Tone;
  /** The number of the line's dash pattern, where 0 is solid. By default it is the series' position in the chart. */
  readonly dash?: number;
  readonly filled?: boolean;
}

export interface Chart {
  readonly type: "chart";
  /** Unique in its stack. */
  readonly title: string;
  readonly unit: Unit;
  readonly series: readonly Series[];
  /** The least top of the value axis, so that two charts can share a scale. */
  readonly minAxisTop?: number;
}

/** A coloured bar in a timeline row. */
export interface Segment extends Span {
  readonly tone: Tone;
  readonly label: string;
}

/** A symbol at one moment of a timeline row. */
export interface Mark {
  readonly atMs: number;
  readonly tone: Tone;
  /** A single character. */
  readonly symbol: string;
  readonly label: string;
  /** More lines, which are shown when the mark is pointed at. */
  readonly details?: readonly string[];
  /** Whether a vertical line runs from the mark through every panel. */
  readonly hasGuideLine?: boolean;
}

/** The history of one subject, such as a pod, as bars and marks along the time axis. */
export interface TimelineRow {
  readonly label: string;
  readonly note?: string;
  readonly segments?: readonly Segment[];
  readonly marks?: readonly Mark[];
}

/** A panel of timeline rows. */
export interface TimelineRows {
  readonly type: "rows";
  /** Unique in its stack. */
  readonly title: string;
  readonly rows: readonly TimelineRow[];
}

/** Panels that are drawn one above another, on one time axis. */
export interface ChartStack {
  readonly span: Span;
  /** The time that the axis counts from. Without it, the axis shows the time of day. */
  readonly originMs?: number;
  readonly panels: readonly (Chart | TimelineRows)[];
  /** Periods that are shaded in every panel, such as fast-forwards. */
  readonly shadedSpans: readonly (Span & { readonly label: string })[];
}

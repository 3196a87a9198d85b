// How the page shows health. Every tone has a symbol, and what may be out of date is never shown as fine.
import { createContext, type ComponentChildren, type JSX } from "preact";
import { useContext } from "preact/hooks";
import type { Tone } from "#charts/model";
import type { Trust } from "../page-state.ts";
import type { Health } from "../protocol.ts";
import { isProblem } from "../tones.ts";

export const TrustContext = createContext<Trust>({ processes: false, objects: false });

const SYMBOLS: Readonly<Record<Tone, string>> = {
  good: "✓",
  busy: "…",
  warn: "!",
  bad: "✕",
  leaving: "↓",
  idle: "–",
};

export interface Look {
  readonly class: string;
  readonly symbol: string;
  /** Goes before the words of a state that is not known to hold now. */
  readonly prefix: string;
}

export const UNKNOWN: Look = { class: "tc-idle unknown", symbol: "?", prefix: "Last known: " };

export const lookOf = (tone: Tone, isCurrent = true): Look =>
  isCurrent || isProblem({ tone }) ? { class: `tc-${tone}`, symbol: SYMBOLS[tone], prefix: "" } : UNKNOWN;

/** Gives the look of each tone, for the things that come from that source. */
export function useLooks(source: keyof Trust = "objects"): (tone: Tone) => Look {
  const isCurrent = useContext(TrustContext)[source];
  return (tone) => lookOf(tone, isCurrent);
}

export const Mark = ({ look }: { look: Look }): JSX.Element => (
  <b class={`mark ${look.class}`} aria-hidden="true">
    {look.symbol}
  </b>
);

export const Badge = ({ look, children }: { look: Look; children: ComponentChildren }): JSX.Element => (
  <span class={`badge ${look.class}`}>
    <b aria-hidden="true">{look.symbol}</b> {children}
  </span>
);

export const healthWords = ({ text, cause }: Health, { prefix }: Look): string =>
  `${prefix}${text}${cause ? `. ${cause}` : ""}`;

/** The line under a panel's title. */
export function HealthLine({ health, source }: { health: Health; source?: keyof Trust }): JSX.Element {
  const look = useLooks(source)(health.tone);
  return (
    <p class={`health ${look.class}`}>
      <Mark look={look} />
      <span>
        <strong>
          {look.prefix}
          {health.text}
          {health.cause && "."}
        </strong>
        {health.cause && ` ${health.cause}.`}
      </span>
    </p>
  );
}

// Positions things along a time axis, as CSS percentages.
import type { Span } from "./model.ts";

export const overlaps = (a: Span, b: Span): boolean => a.fromMs <= b.toMs && b.fromMs <= a.toMs;
export const contains = ({ fromMs, toMs }: Span, atMs: number): boolean => fromMs <= atMs && atMs <= toMs;

/** The position of a time within the span, from 0 to 1. */
export const shareOf = ({ fromMs, toMs }: Span, atMs: number): number =>
  Math.min(1, Math.max(0, (atMs - fromMs) / (toMs - fromMs || 1)));

export const placeAt = (span: Span, atMs: number): { left: string } => ({
  left: `${shareOf(span, atMs) * 100}%`,
});

export const placeOver = (span: Span, { fromMs, toMs }: Span): { left: string; width: string } => ({
  ...placeAt(span, fromMs),
  width: `${(shareOf(span, toMs) - shareOf(span, fromMs)) * 100}%`,
});

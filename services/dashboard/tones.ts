import type { Tone } from "#charts/model";

const SEVERITY: readonly Tone[] = ["bad", "warn", "busy", "leaving", "good", "idle"];

/** Compares two tones, so that a sort puts the worse first. */
export const bySeverity = (a: Tone, b: Tone): number => SEVERITY.indexOf(a) - SEVERITY.indexOf(b);

export const worstOf = (...tones: Tone[]): Tone => tones.sort(bySeverity)[0] ?? "idle";

export const isProblem = ({ tone }: { readonly tone: Tone }): boolean => tone === "bad" || tone === "warn";

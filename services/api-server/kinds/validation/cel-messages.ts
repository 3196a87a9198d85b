import type { CelOutcome } from "../../cel-engine.ts";

const MAX_MESSAGE_CHARACTERS = 5 * 1024;

/** Returns what a `messageExpression` gave, unless it failed, or gave anything but one short line. */
export function usableMessage(outcome: CelOutcome): string | undefined {
  const message = "value" in outcome && typeof outcome.value === "string" ? outcome.value.trim() : "";
  return message && message.length <= MAX_MESSAGE_CHARACTERS && !message.includes("\n") ? message : undefined;
}

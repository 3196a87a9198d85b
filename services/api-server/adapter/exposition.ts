// Reads a page in Prometheus' text format.
import type { Labels } from "#kube/types";

export interface Sample {
  /** The name and labels as written, which tell one series from another. */
  readonly id: string;
  readonly name: string;
  readonly labels: Labels;
  readonly isCounter: boolean;
  readonly value: number;
}

const TYPE_LINE = /^#\s+TYPE\s+(\S+)\s+(\w+)/;
const SAMPLE_LINE = /^(([A-Za-z_:][\w:]*)(?:\s*\{((?:[^"}]|"(?:[^"\\]|\\.)*")*)\}|(?=\s)))\s*(\S+)(?:\s.*)?$/;
const LABEL = /\s*([A-Za-z_]\w*)\s*=\s*"((?:[^"\\]|\\.)*)"\s*,?/gy;
const MAX_LINE_CHARACTERS = 8192;

const unescape = (text: string): string =>
  text.replaceAll(/\\(.)/g, (_, character: string) => (character === "n" ? "\n" : character));

/**
 * Leaves out histograms' buckets and values that are not finite.
 * As in Prometheus, one bad line or one sample too many fails the whole page.
 */
export function parseExposition(page: string, maxSamples: number): Sample[] {
  const types = new Map<string, string | undefined>();
  const samples: Sample[] = [];
  for (const [index, untrimmed] of page.split("\n").entries()) {
    const line = untrimmed.trim();
    if (line === "" || line.startsWith("#")) {
      const [, family, type] = TYPE_LINE.exec(line) ?? [];
      if (family) types.set(family, type);
      continue;
    }
    const match = line.length <= MAX_LINE_CHARACTERS ? SAMPLE_LINE.exec(line) : null;
    const [, id = "", name = "", labelText = "", valueText = ""] = match ?? [];
    if (/^[+-]?(inf|nan)$/i.test(valueText)) continue;
    const value = Number(valueText);
    if (!match || !Number.isFinite(value))
      throw new Error(`line ${index + 1} is not in Prometheus' text format`);

    const [, family = "", part] = /^(.*)_(bucket|count|sum|total)$/.exec(name) ?? [];
    const type = types.get(name) ?? types.get(family);
    if (part === "bucket" && type === "histogram") continue;
    const accumulates = part !== undefined && (type === "histogram" || type === "summary");
    const isCounter = type === "counter" || accumulates || (part === "total" && type !== "gauge");
    const pairs = [...labelText.matchAll(LABEL)].map(
      ([, key = "", text = ""]) => [key, unescape(text)] as const,
    );
    if (samples.push({ id, name, labels: Object.fromEntries(pairs), isCounter, value }) > maxSamples) {
      throw new Error(`it has more than ${maxSamples} series`);
    }
  }
  return samples;
}

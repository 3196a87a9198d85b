// The parser for Prometheus' text exposition format, version 0.0.4.

export interface Sample {
  /** The name and labels as they were written, which tell one series from another. */
  readonly id: string;
  readonly name: string;
  readonly labels: Readonly<Record<string, string>>;
  /** The format also allows NaN and both infinities. */
  readonly value: number;
}

/** A `# HELP` or `# TYPE` line. */
export interface Descriptor {
  readonly family: string;
  /** The metric type, such as `counter`. Undefined for a `# HELP` line. */
  readonly type: string | undefined;
}

/** The lines of one metric family, unparsed. */
export interface FamilyLines {
  readonly header: string[];
  readonly samples: string[];
}

const DESCRIPTOR_LINE = /^#\s+(?:HELP\s+(\S+)|TYPE\s+(\S+)\s+(\w+))/;
const SAMPLE_LINE = /^(([A-Za-z_:][\w:]*)(?:\s*\{((?:[^"}]|"(?:[^"\\]|\\.)*")*)\}|(?=\s)))\s*(\S+)(?:\s.*)?$/;
const LABEL = /\s*([A-Za-z_]\w*)\s*=\s*"((?:[^"\\]|\\.)*)"\s*,?/gy;

const unescape = (text: string): string =>
  text.replaceAll(/\\(.)/g, (_, character: string) => (character === "n" ? "\n" : character));

function parseValue(text: string): number | undefined {
  if (/^[+-]?nan$/i.test(text)) return NaN;
  if (/^[+-]?inf$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  const value = Number(text);
  return Number.isFinite(value) ? value : undefined;
}

export const isComment = (line: string): boolean => line.startsWith("#");

/** Parses a `# HELP` or `# TYPE` line. Returns undefined for any other line. */
export function parseDescriptor(line: string): Descriptor | undefined {
  const [, helpFamily, typeFamily, type] = DESCRIPTOR_LINE.exec(line) ?? [];
  const family = helpFamily ?? typeFamily;
  return family === undefined ? undefined : { family, type };
}

/** Parses a sample's line and ignores its timestamp. Returns undefined if the line is not a well-formed sample. */
export function parseSample(line: string): Sample | undefined {
  const match = SAMPLE_LINE.exec(line);
  if (!match) return undefined;
  const [, id = "", name = "", labelText = "", valueText = ""] = match;
  const value = parseValue(valueText);
  if (value === undefined) return undefined;
  const pairs = [...labelText.matchAll(LABEL)].map(
    ([, key = "", text = ""]) => [key, unescape(text)] as const,
  );
  return { id, name, labels: Object.fromEntries(pairs), value };
}

/** Finds the samples of one metric on a page. A histogram's are named with `_bucket`, `_sum` and `_count`. */
export function samplesNamed(page: string, name: string): Sample[] {
  return page
    .split("\n")
    .filter((line) => line.startsWith(name))
    .flatMap((line) => parseSample(line) ?? [])
    .filter((sample) => sample.name === name);
}

/** Groups a page's lines by metric family. A sample belongs to the family that was last described above it. */
export function linesByFamily(page: string): Map<string, FamilyLines> {
  const families = new Map<string, FamilyLines>();
  let current: FamilyLines | undefined;
  for (const line of page.split("\n")) {
    if (!isComment(line)) {
      if (line) current?.samples.push(line);
      continue;
    }
    const descriptor = parseDescriptor(line);
    if (!descriptor) continue;
    current = families.get(descriptor.family) ?? { header: [], samples: [] };
    families.set(descriptor.family, current);
    current.header.push(line);
  }
  return families;
}

/**
 * Returns a function that adds the labels to a sample's line, without parsing the rest of it. A label that the
 * sample already has keeps its value. The values must need no escaping.
 */
export function labelAdder(labels: Readonly<Record<string, string>>): (line: string) => string {
  const additions = Object.entries(labels).map(([name, value]) => ({
    asFirst: `{${name}="`,
    asLater: `,${name}="`,
    pair: `${name}="${value}"`,
  }));
  return (line) => {
    const pairs = additions
      .filter(({ asFirst, asLater }) => !line.includes(asFirst) && !line.includes(asLater))
      .map(({ pair }) => pair)
      .join();
    if (!pairs) return line;
    const nameEnd = line.search(/[{ ]/);
    const rest = line[nameEnd] === "{" ? `,${line.slice(nameEnd + 1)}` : `}${line.slice(nameEnd)}`;
    return `${line.slice(0, nameEnd)}{${pairs}${rest}`;
  };
}

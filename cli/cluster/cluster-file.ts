// The cluster file: what the user may write, and the defaults of what they leave out.
import { z } from "zod";
import { MAX_SPEED, type ClusterConfig, type Isolation, type NodeConfig } from "#cluster/config";
import { imageRule } from "#cluster/image-rules";
import { MAX_NODES } from "#cluster/network";
import { parseGoDuration } from "#kube/go-duration";
import { toMillis, toUnits } from "#kube/quantity";

const DEFAULT_NODE_COUNT = 3;
const ZONES = ["zone-a", "zone-b", "zone-c"];
/** A node's /24 holds this many pod addresses, with a few to spare. */
const MAX_PODS = 250;

const between = (least: number, most: number): z.ZodNumber =>
  z.number().min(least, `must be at least ${least}`).max(most, `must be at most ${most}`);

/** Reads a scalar with `read`, which gives undefined or throws for one that will not do. */
const scalar = <T>(expected: string, read: (text: string) => T | undefined): z.ZodType<T> =>
  z.unknown().transform((input, context) => {
    try {
      const value = typeof input === "string" || typeof input === "number" ? read(String(input)) : undefined;
      if (value !== undefined) return value;
    } catch {
      // Reported below.
    }
    context.addIssue({ code: "custom", message: `must be ${expected}, not ${JSON.stringify(input)}` });
    return z.NEVER;
  });

const within = (value: number | undefined, least: number, most: number): number | undefined =>
  value !== undefined && value >= least && value <= most ? value : undefined;

const matching = (pattern: RegExp, expected: string): z.ZodType<string> =>
  scalar(expected, (text) => (pattern.test(text) ? text : undefined));

const LABEL_TEXT = "[A-Za-z0-9]([\\w.-]{0,61}[A-Za-z0-9])?";
const LABEL_KEY = new RegExp(`^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?${LABEL_TEXT}$`);
export const labelKey = z.string().regex(LABEL_KEY, "must be a label key, such as example.com/disk");
export const labelValue = z.preprocess(
  (input) => (typeof input === "boolean" ? String(input) : input),
  matching(new RegExp(`^(${LABEL_TEXT})?$`), "a label value: up to 63 letters, digits, dots and dashes"),
);

const node = z.strictObject({
  name: matching(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, "lower-case letters, digits and dashes").optional(),
  zone: matching(new RegExp(`^${LABEL_TEXT}$`), "letters, digits, dots and dashes").optional(),
  cpu: scalar("from 100m to 1024 CPUs", (text) => within(toMillis(text), 100, 1_024_000)).optional(),
  memory: scalar("a size from 64Mi to 16Ti", (text) => within(toUnits(text), 2 ** 26, 2 ** 44)).optional(),
  maxPods: between(1, MAX_PODS).int().optional(),
  labels: z.record(labelKey, labelValue).optional(),
  taints: z
    .array(
      z.strictObject({
        key: labelKey,
        value: labelValue.optional(),
        effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]),
      }),
    )
    .optional(),
});

type NodeSettings = z.output<typeof node>;

const nameOf = ({ name }: NodeSettings, position: number): string => name ?? `node-${position + 1}`;

const nodeList = z
  .array(node)
  .min(1, "must list a node")
  .max(MAX_NODES, `must list at most ${MAX_NODES}`)
  .superRefine((nodes, context) => {
    const names = nodes.map(nameOf);
    for (const [position, name] of names.entries()) {
      if (names.indexOf(name) === position) continue;
      context.addIssue({ code: "custom", path: [position], message: `is a second node named ${name}` });
    }
  });

export const clusterFile = z.strictObject({
  nodes: z.union([between(1, MAX_NODES).int(), nodeList], "must be a number or a list of nodes").optional(),
  speed: between(1, MAX_SPEED).optional(),
  isolation: z.enum(["namespaces", "none"]).optional(),
  allowHostCommands: z.boolean().optional(),
  images: z.array(imageRule).optional(),
  unknownImages: z.enum(["stand-in", "fail"]).optional(),
  imagePullTime: scalar("a duration up to 10m, such as 20s", (text) =>
    within(parseGoDuration(text), 0, 600_000),
  ).optional(),
  hostPorts: z.array(between(1, 65535).int()).max(64, "must list at most 64").optional(),
  routingDelay: scalar("a duration up to 5m, such as 100ms", (text) =>
    within(parseGoDuration(text), 0, 300_000),
  ).optional(),
  metricsResolution: scalar("a duration from 1s to 5m", (text) =>
    within(parseGoDuration(text), 1000, 300_000),
  ).optional(),
  seed: between(0, 2 ** 32 - 1)
    .int()
    .optional(),
});

export type ClusterSettings = z.output<typeof clusterFile>;

function nodeConfig(settings: NodeSettings, position: number): NodeConfig {
  return {
    name: nameOf(settings, position),
    index: position + 1,
    zone: settings.zone ?? ZONES[position % ZONES.length] ?? "",
    cpuMillis: settings.cpu ?? 2000,
    memoryBytes: settings.memory ?? 4 * 2 ** 30,
    maxPods: settings.maxPods ?? 110,
    labels: settings.labels ?? {},
    taints: settings.taints ?? [],
  };
}

export function configOf(name: string, settings: ClusterSettings, isolation: Isolation): ClusterConfig {
  const { nodes = DEFAULT_NODE_COUNT } = settings;
  return {
    name,
    isolation,
    allowHostCommands: settings.allowHostCommands ?? false,
    nodes: (typeof nodes === "number" ? Array<NodeSettings>(nodes).fill({}) : nodes).map(nodeConfig),
    images: settings.images ?? [],
    unknownImages: settings.unknownImages ?? "stand-in",
    imagePullTimeMs: settings.imagePullTime ?? 0,
    hostPorts: [...new Set(settings.hostPorts)],
    routingDelayMs: settings.routingDelay ?? 100,
    metricsResolutionMs: settings.metricsResolution ?? 15_000,
    seed: settings.seed,
  };
}

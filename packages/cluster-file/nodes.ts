// The part of the cluster file that describes nodes, pools and their autoscaler.
import { z } from "zod";
import { between, duration, matching, scalar, within } from "#input/scalars";
import { toMillis, toUnits } from "#kube/quantity";
import { MAX_HOLLOW_NODES, MAX_NODES } from "#protocol/names/network";
import {
  DEFAULT_SHAPE,
  type ClusterConfig,
  type NodeConfig,
  type NodePool,
  type NodeShape,
} from "#protocol/settings/cluster-config";
import { NODE_KINDS, nodeKindOf, type NodeKind } from "#protocol/settings/node-kinds";
import { DEFAULT_ZONES, poolNode } from "#protocol/settings/node-pools";
import { checkKubelet, kubeletKeys, kubeletSettingsOf } from "./kubelet.ts";
import { checkResources, resourceKeys, resourceSettingsOf } from "./node-resources.ts";

const DEFAULT_NODE_COUNT = 3;
/** A node's /24 holds this many pod addresses, with a few to spare. */
const MAX_PODS = 250;
const MINUTE_MS = 60_000;

const LABEL_TEXT = "[A-Za-z0-9]([\\w.-]{0,61}[A-Za-z0-9])?";
const LABEL_KEY = new RegExp(`^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?${LABEL_TEXT}$`);
export const labelKey = z.string().regex(LABEL_KEY, "must be a label key, such as example.com/disk");
export const labelValue = z.preprocess(
  (input) => (typeof input === "boolean" ? String(input) : input),
  matching(new RegExp(`^(${LABEL_TEXT})?$`), "a label value: up to 63 letters, digits, dots and dashes"),
);

const zone = matching(new RegExp(`^${LABEL_TEXT}$`), "letters, digits, dots and dashes");

export const nodeSettings = z.strictObject({
  name: matching(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, "lower-case letters, digits and dashes").optional(),
  zone: zone.optional(),
  cpu: scalar("from 100m to 1024 CPUs", (text) => within(toMillis(text), 100, 1_024_000)).optional(),
  memory: scalar("a size from 64Mi to 16Ti", (text) => within(toUnits(text), 2 ** 26, 2 ** 44)).optional(),
  maxPods: between(1, MAX_PODS).int().optional(),
  hollow: z.boolean().optional(),
  ...resourceKeys,
  ...kubeletKeys,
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

type NodeSettings = z.output<typeof nodeSettings>;

function checkShape(settings: NodeSettings, context: z.RefinementCtx): void {
  checkResources(shapeOf(settings), context);
  checkKubelet(settings, context);
}

const nameOf = ({ name }: NodeSettings, position: number): string => name ?? `node-${position + 1}`;

export const nodeList = z
  .array(nodeSettings.superRefine(checkShape))
  .min(1, "must list a node")
  .max(MAX_NODES, `must list at most ${MAX_NODES}`)
  .superRefine((nodes, context) => {
    const names = nodes.map(nameOf);
    for (const [position, name] of names.entries()) {
      if (names.indexOf(name) === position) continue;
      context.addIssue({ code: "custom", path: [position], message: `is a second node named ${name}` });
    }
  });

const pool = nodeSettings
  .omit({ name: true, zone: true })
  .extend({
    name: matching(/^[a-z0-9]([a-z0-9-]{0,48}[a-z0-9])?$/, "up to 50 lower-case letters, digits and dashes"),
    zones: z.array(zone).min(1, "must list a zone").max(16, "must list at most 16").optional(),
    min: between(0, MAX_HOLLOW_NODES).int().default(0),
    max: between(1, MAX_HOLLOW_NODES).int(),
    count: between(0, MAX_HOLLOW_NODES).int().optional(),
    provisioningTime: duration("0s", "10m").optional(),
  })
  .superRefine(({ min, max, count = min }, context) => {
    if (max < min) context.addIssue({ code: "custom", path: ["max"], message: `is below min, ${min}` });
    else if (count < min || count > max) {
      context.addIssue({
        code: "custom",
        path: ["count"],
        message: `must be from min to max, ${min} to ${max}`,
      });
    }
  });

export const poolList = z.array(pool.superRefine(checkShape)).max(32, "must list at most 32");

export const autoscalerSettings = z.strictObject({
  scanInterval: duration("1s", "10m").optional(),
  scaleDownUtilizationThreshold: between(0, 1).optional(),
  scaleDownUnneededTime: duration("0s", "24h").optional(),
  scaleDownDelayAfterAdd: duration("0s", "24h").optional(),
  skipNodesWithLocalStorage: z.boolean().optional(),
  skipNodesWithSystemPods: z.boolean().optional(),
});

interface NodeKeys {
  readonly nodes?: number | readonly NodeSettings[];
  readonly hollowNodes?: number;
  readonly pools?: z.output<typeof poolList>;
  readonly nodeAutoscaler?: z.output<typeof autoscalerSettings>;
}

function listedNodes({
  pools = [],
  hollowNodes = 0,
  nodes = pools.length > 0 ? 0 : DEFAULT_NODE_COUNT,
}: NodeKeys): readonly NodeSettings[] {
  const hollow = Array.from({ length: hollowNodes }, (_, at) => ({ name: `hollow-${at + 1}`, hollow: true }));
  return [...(typeof nodes === "number" ? Array<NodeSettings>(nodes).fill({}) : nodes), ...hollow];
}

/**
 * Checks the pools against each other and against the listed nodes: names must not clash, and the cluster must not
 * outgrow its limits.
 */
export function checkPools(settings: NodeKeys, context: z.RefinementCtx): void {
  const { pools = [] } = settings;
  const listed = listedNodes(settings);
  const names = listed.map(nameOf);
  const duplicate = names.find((name, position) => names.lastIndexOf(name) > position);
  if (duplicate)
    context.addIssue({
      code: "custom",
      path: ["hollowNodes"],
      message: `would name a second node ${duplicate}`,
    });
  if (names.length + pools.length === 0) {
    context.addIssue({
      code: "custom",
      path: ["nodes"],
      message: "can be 0 only beside hollow nodes or pools",
    });
  }
  const refuse = (message: string, ...path: number[]): void =>
    context.addIssue({ code: "custom", path: ["pools", ...path], message });
  for (const [position, { name }] of pools.entries()) {
    const clash = names.find((other) => new RegExp(`^${name}-\\d+$`).test(other));
    if (clash) refuse(`would name its nodes as node ${clash} is named`, position);
    if (pools.findIndex((other) => other.name === name) < position)
      refuse(`is a second pool named ${name}`, position);
  }
  for (const kind of NODE_KINDS) {
    const isOfKind = (other: NodeSettings): boolean => nodeKindOf(other) === kind;
    const most = pools.filter(isOfKind).reduce((sum, { max }) => sum + max, listed.filter(isOfKind).length);
    const { count } = kind.indexes;
    if (most > count) refuse(`could grow the cluster to ${most} ${kind.plural}, and ${count} is the most`);
  }
}

export const shapeOf = (settings: NodeSettings): NodeShape => ({
  cpuMillis: settings.cpu ?? DEFAULT_SHAPE.cpuMillis,
  memoryBytes: settings.memory ?? DEFAULT_SHAPE.memoryBytes,
  maxPods: settings.maxPods ?? DEFAULT_SHAPE.maxPods,
  resources: resourceSettingsOf(settings),
  kubelet: kubeletSettingsOf(settings),
  labels: settings.labels ?? {},
  taints: settings.taints ?? [],
  ...(settings.hollow && { hollow: true }),
});

const zoneAt = (zones: readonly string[], position: number): string => zones[position % zones.length] ?? "";

export function nodeConfigOf(settings: NodeKeys): Pick<ClusterConfig, "nodes" | "pools" | "nodeAutoscaler"> {
  const nextIndexes = new Map<NodeKind, number>();
  const takeIndex = (node: NodeSettings): number => {
    const kind = nodeKindOf(node);
    const index = nextIndexes.get(kind) ?? kind.indexes.first;
    nextIndexes.set(kind, index + 1);
    return index;
  };
  const nodes = listedNodes(settings).map((node, position): NodeConfig => ({
    name: nameOf(node, position),
    index: takeIndex(node),
    zone: node.zone ?? zoneAt(DEFAULT_ZONES, position),
    ...shapeOf(node),
  }));
  const pools: NodePool[] = [];
  for (const written of settings.pools ?? []) {
    const { name, min, max, count = min, provisioningTime = MINUTE_MS } = written;
    const zones = [...new Set(written.zones ?? DEFAULT_ZONES)];
    const config = { name, min, max, zones, shape: shapeOf(written), provisioningMs: provisioningTime };
    pools.push(config);
    for (let position = 0; position < count; position++) {
      nodes.push(poolNode(config, `${name}-${position + 1}`, takeIndex(written), zoneAt(zones, position)));
    }
  }
  const { nodeAutoscaler: given = {} } = settings;
  const nodeAutoscaler = {
    scanIntervalMs: given.scanInterval ?? 10_000,
    utilizationThreshold: given.scaleDownUtilizationThreshold ?? 0.5,
    unneededMs: given.scaleDownUnneededTime ?? 10 * MINUTE_MS,
    delayAfterAddMs: given.scaleDownDelayAfterAdd ?? 10 * MINUTE_MS,
    skipNodesWithLocalStorage: given.skipNodesWithLocalStorage ?? true,
    skipNodesWithSystemPods: given.skipNodesWithSystemPods ?? true,
  };
  return { nodes, pools, nodeAutoscaler };
}

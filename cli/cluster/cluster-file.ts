// The cluster file: what the user may write, and the defaults of what they leave out.
import { z } from "zod";
import { MAX_SPEED, type ClusterConfig, type Isolation } from "#cluster/config";
import { imageRule } from "#cluster/image-rules";
import { MAX_NODES } from "#cluster/network";
import { parseGoDuration } from "#kube/go-duration";
import { between, scalar, within } from "../input/scalars.ts";
import { autoscalerSettings, checkPools, fleetOf, nodeList, poolList } from "./node-settings.ts";

const keys = z.strictObject({
  nodes: z.union([between(1, MAX_NODES).int(), nodeList], "must be a number or a list of nodes").optional(),
  pools: poolList.optional(),
  nodeAutoscaler: autoscalerSettings.optional(),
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

// Only once each key is sound: a count that was refused must not be acted on.
export const clusterFile = keys.pipe(z.custom<z.output<typeof keys>>().superRefine(checkPools));

export type ClusterSettings = z.output<typeof clusterFile>;

export function configOf(name: string, settings: ClusterSettings, isolation: Isolation): ClusterConfig {
  return {
    name,
    isolation,
    allowHostCommands: settings.allowHostCommands ?? false,
    ...fleetOf(settings),
    images: settings.images ?? [],
    unknownImages: settings.unknownImages ?? "stand-in",
    imagePullTimeMs: settings.imagePullTime ?? 0,
    hostPorts: [...new Set(settings.hostPorts)],
    routingDelayMs: settings.routingDelay ?? 100,
    metricsResolutionMs: settings.metricsResolution ?? 15_000,
    seed: settings.seed,
  };
}

// A node's disk, reservations and eviction settings in the cluster file, under the kubelet's names.
import { z } from "zod";
import { between, duration, scalar, within } from "#input/scalars";
import { addAmounts, type Amounts } from "#kube/pod-resources";
import { toMillis, toUnits } from "#kube/quantity";
import { allocatableOf, SIGNALS } from "#protocol/settings/node-resources";
import type { Level, NodeSize, ResourceSettings } from "#protocol/settings/node-resources";

const MAX_BYTES = 2 ** 50;

const size = scalar("a size, such as 500Mi", (text) => within(toUnits(text), 0, MAX_BYTES));
const period = duration("0s", "24h");

const level = scalar("a quantity or a percentage, such as 100Mi or 10%", (text): Level | undefined => {
  const percent = /^(\d+(?:\.\d+)?)%$/.exec(text)?.[1];
  const value = percent ? within(Number(percent), 0, 100) : within(toUnits(text), 0, MAX_BYTES);
  if (value === undefined) return undefined;
  // As in the kubelet, 100% turns a threshold off (pkg/kubelet/eviction/helpers.go).
  return percent ? { share: (value / 100) % 1 } : { amount: value };
});

const bySignal = <T>(value: z.ZodType<T>): z.ZodType<Partial<Record<string, T>>> =>
  z.strictObject(Object.fromEntries(SIGNALS.map((signal) => [signal, value.optional()])));

const reserved = z.strictObject({
  cpu: scalar("a number of CPUs, such as 100m", (text) => within(toMillis(text), 0, 1_024_000)).optional(),
  memory: size.optional(),
  "ephemeral-storage": size.optional(),
});

const pages = (pageSize: string): z.ZodType<number | undefined> =>
  size.refine((bytes) => bytes % toUnits(pageSize) === 0, `must be a multiple of ${pageSize}`).optional();

export const resourceKeys = {
  disk: scalar("a size from 1Mi to 1Pi", (text) => within(toUnits(text), 2 ** 20, MAX_BYTES)).optional(),
  inodes: between(100, 2 ** 32)
    .int()
    .optional(),
  hugePages: z.strictObject({ "2Mi": pages("2Mi"), "1Gi": pages("1Gi") }).optional(),
  systemReserved: reserved.optional(),
  kubeReserved: reserved.optional(),
  evictionHard: bySignal(level).optional(),
  evictionSoft: bySignal(level).optional(),
  evictionSoftGracePeriod: bySignal(period).optional(),
  evictionMinimumReclaim: bySignal(level).optional(),
  evictionMaxPodGracePeriod: between(0, 86_400).int().optional(),
  evictionPressureTransitionPeriod: period.optional(),
  maxProcesses: between(1, 2 ** 22)
    .int()
    .optional(),
  hostDiskReserve: size.optional(),
  maxLayerMemory: scalar("a size from 1Mi to 1Pi", (text) =>
    within(toUnits(text), 2 ** 20, MAX_BYTES),
  ).optional(),
};

type Written = z.output<z.ZodObject<typeof resourceKeys>>;

const amounts = (given: Readonly<Record<string, number | undefined>> = {}, prefix = ""): Amounts =>
  Object.fromEntries(Object.entries(given).map(([name, amount = 0]) => [prefix + name, amount]));

export function resourceSettingsOf(written: Written): ResourceSettings | undefined {
  if (!Object.keys(resourceKeys).some((key) => key in written)) return undefined;
  const hostCaps = {
    maxProcesses: written.maxProcesses,
    diskReserveBytes: written.hostDiskReserve,
    layerMemoryBytes: written.maxLayerMemory,
  };
  return {
    diskBytes: written.disk,
    inodes: written.inodes,
    hugePages: amounts(written.hugePages, "hugepages-"),
    reserved: addAmounts(amounts(written.systemReserved), amounts(written.kubeReserved)),
    // Absent unless one is set, so that a kept cluster which sets none still has the same description.
    hostCaps: Object.values(hostCaps).some((cap) => cap !== undefined) ? hostCaps : undefined,
    eviction: {
      hard: written.evictionHard,
      soft: written.evictionSoft,
      softGraceMs: written.evictionSoftGracePeriod,
      minimumReclaim: written.evictionMinimumReclaim,
      maxPodGraceSeconds: written.evictionMaxPodGracePeriod,
      transitionMs: written.evictionPressureTransitionPeriod,
    },
  };
}

/** Reports the settings with which a kubelet would refuse to start. */
export function checkResources(node: NodeSize, context: z.RefinementCtx): void {
  const { soft = {}, softGraceMs = {} } = node.resources?.eviction ?? {};
  for (const signal of SIGNALS.filter((name) => soft[name] && softGraceMs[name] === undefined)) {
    const message = "needs a duration under evictionSoftGracePeriod";
    context.addIssue({ code: "custom", path: ["evictionSoft", signal], message });
  }
  for (const [name, amount] of Object.entries(allocatableOf(node))) {
    if (amount > 0 || name.startsWith("hugepages-")) continue;
    context.addIssue({ code: "custom", message: `keeps back all of its ${name}, and leaves none for pods` });
  }
}

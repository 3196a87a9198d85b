// A node's sync period and shutdown grace periods in the cluster file, under the kubelet's names.
import { z } from "zod";
import { between, duration } from "#input/scalars";
import { DEFAULT_SHUTDOWN_SECONDS, twoShutdownGroups } from "#protocol/settings/kubelet";
import type { KubeletSettings, ShutdownGroup } from "#protocol/settings/kubelet";

const MAX_GRACE_SECONDS = 3600;
const MAX_GROUPS = 16;

const gracePeriod = duration("0s", "1h").refine((ms) => ms % 1000 === 0, "must be whole seconds");

export const kubeletKeys = {
  syncFrequency: duration("1s", "1h").optional(),
  shutdownGracePeriod: gracePeriod.optional(),
  shutdownGracePeriodCriticalPods: gracePeriod.optional(),
  shutdownGracePeriodByPodPriority: z
    .array(
      z.strictObject({
        priority: between(-(2 ** 31), 2 ** 31 - 1).int(),
        shutdownGracePeriodSeconds: between(0, MAX_GRACE_SECONDS).int(),
      }),
    )
    .min(1, "must list a priority")
    .max(MAX_GROUPS, `must list at most ${MAX_GROUPS}`)
    .optional(),
};

type Written = z.output<z.ZodObject<typeof kubeletKeys>>;

const totalSecondsOf = ({ shutdownGracePeriod }: Written): number =>
  shutdownGracePeriod === undefined ? DEFAULT_SHUTDOWN_SECONDS.total : shutdownGracePeriod / 1000;

function shutdownGroupsIn(written: Written): ShutdownGroup[] | undefined {
  const { shutdownGracePeriod, shutdownGracePeriodCriticalPods, shutdownGracePeriodByPodPriority } = written;
  if (shutdownGracePeriodByPodPriority) {
    return shutdownGracePeriodByPodPriority
      .map(({ priority, shutdownGracePeriodSeconds }) => ({
        priority,
        graceSeconds: shutdownGracePeriodSeconds,
      }))
      .sort((a, b) => a.priority - b.priority);
  }
  if ((shutdownGracePeriod ?? shutdownGracePeriodCriticalPods) === undefined) return undefined;
  return twoShutdownGroups(totalSecondsOf(written), (shutdownGracePeriodCriticalPods ?? 0) / 1000);
}

export function kubeletSettingsOf(written: Written): KubeletSettings | undefined {
  if (!Object.keys(kubeletKeys).some((key) => key in written)) return undefined;
  return { syncFrequencyMs: written.syncFrequency, shutdownGroups: shutdownGroupsIn(written) };
}

/** Reports the settings with which a kubelet would refuse to start. Upstream: pkg/kubelet/apis/config/validation/validation.go. */
export function checkKubelet(written: Written, context: z.RefinementCtx): void {
  const { shutdownGracePeriod = 0, shutdownGracePeriodCriticalPods: criticalMs = 0 } = written;
  const refuse = (key: keyof Written, message: string): void =>
    context.addIssue({ code: "custom", path: [key], message });
  if (written.shutdownGracePeriodByPodPriority && shutdownGracePeriod + criticalMs > 0) {
    refuse(
      "shutdownGracePeriodByPodPriority",
      "cannot be set beside shutdownGracePeriod or shutdownGracePeriodCriticalPods",
    );
  } else if (criticalMs / 1000 > totalSecondsOf(written)) {
    refuse("shutdownGracePeriodCriticalPods", `is above shutdownGracePeriod, ${totalSecondsOf(written)}s`);
  }
}

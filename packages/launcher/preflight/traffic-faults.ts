import { messageOf } from "#base/errors";
import { configOf, type ClusterSettings } from "#cluster-file/schema";
import { whyNoTrafficFaults } from "#faults/traffic-needs";
import { findDelayMechanism, requireRateLimits } from "#netfilter/shaping";
import { capabilitiesOf } from "#protocol/settings/isolation";
import type { StateFolder } from "#state/state-folder";
import { runProgram } from "#toolbox/programs";
import { chooseIsolation } from "./isolation.ts";
import { chooseNetfilter } from "./netfilter.ts";

const asRoot = (command: readonly string[]): Promise<string> => runProgram(["unshare", "-Ur", ...command]);

/** Says how packets would be delayed, or throws with what a delay or a bandwidth cap lacks. */
export async function describeShaping(): Promise<string> {
  const [mechanism] = await Promise.all([findDelayMechanism(asRoot), requireRateLimits(asRoot)]);
  return mechanism === "netem"
    ? "by the kernel"
    : "delays go through a tun device, as the kernel has no netem";
}

/** Finds out, without starting it, which of these faults on traffic a cluster could not have. Gives the reason for each. */
export async function refusedTrafficFaults(
  verbs: ReadonlySet<string>,
  settings: ClusterSettings,
  folder: StateFolder,
  remark: (text: string) => void,
): Promise<Map<string, string>> {
  const isolation = await chooseIsolation(settings.isolation, folder, remark);
  const netfilter = capabilitiesOf({ isolation }).hasPrivateNetwork
    ? await chooseNetfilter(Promise.resolve(true), remark)
    : undefined;
  const { nodes, pools } = configOf("", settings, isolation);
  const shapes = [...nodes, ...pools.map(({ shape }) => shape)];
  const forAll = whyNoTrafficFaults(capabilitiesOf({ isolation, netfilter }), shapes);
  const trials: Readonly<Record<string, typeof requireRateLimits | typeof findDelayMechanism>> = {
    delay: findDelayMechanism,
    throttle: requireRateLimits,
  };
  const refused = new Map<string, string>();
  for (const verb of verbs) {
    const reason = forAll ?? (await trials[verb]?.(asRoot).then(() => undefined, messageOf));
    if (reason !== undefined) refused.set(verb, reason);
  }
  return refused;
}

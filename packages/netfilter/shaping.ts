// Finds out how this kernel can hold packets back, by trying each way in a network namespace of its own.
import { messageOf, UserError } from "#base/errors";

/** Runs a command as root of a user namespace. */
type Run = (command: readonly string[]) => Promise<unknown>;

/** `netem` is the kernel's own delay. With `tun`, packets wait in a process, which reads them from a tun device. */
export type DelayMechanism = "netem" | "tun";

/** Node cannot make the `ioctl` that attaches a descriptor to a device: TUNSETIFF, with IFF_TAP and IFF_NO_PI. */
const OPEN_TAP = `$^F = 255;
  open(my $tap, "+<", "/dev/net/tun") or die "cannot open /dev/net/tun: $!\\n";
  my $request = pack("a16 s x22", shift, 0x1002);
  ioctl($tap, 0x400454ca, $request) or die "cannot make a tun device: $!\\n";
  exec @ARGV, fileno($tap);`;

/** A command that makes a tun device of Ethernet frames, and then runs `program` with its descriptor as last argument. */
export const withTapDevice = (device: string, program: readonly string[]): string[] => [
  ...["perl", "-e", OPEN_TAP, device],
  ...program,
];

const failureOf = (run: Run, command: readonly string[]): Promise<string | undefined> =>
  run(["unshare", "--net", ...command]).then(() => undefined, messageOf);

const tryScript = (run: Run, script: string): Promise<string | undefined> =>
  failureOf(run, ["sh", "-ec", script]);

const TRY_POLICY_ROUTING = "ip rule add fwmark 1 lookup 100";

/** Throws a `UserError` that says what is missing if packets cannot be delayed. */
export async function findDelayMechanism(run: Run): Promise<DelayMechanism> {
  const [noRouting, noNetem] = await Promise.all([
    tryScript(run, TRY_POLICY_ROUTING),
    tryScript(run, "tc qdisc add dev lo root netem delay 1ms"),
  ]);
  if (noRouting) throw new UserError(`delaying packets needs policy routing in the kernel (${noRouting})`);
  if (!noNetem) return "netem";
  const noTun = await failureOf(run, withTapDevice("trial", ["true"]));
  if (!noTun) return "tun";
  throw new UserError(
    `delaying packets needs tc and the kernel's sch_netem (${noNetem}), or else perl and access to /dev/net/tun (${noTun})`,
  );
}

/** Throws a `UserError` that says what is missing if bandwidth cannot be capped. */
export async function requireRateLimits(run: Run): Promise<void> {
  const failure = await tryScript(
    run,
    `${TRY_POLICY_ROUTING}
    tc qdisc add dev lo root handle 1: htb
    tc class add dev lo parent 1: classid 1:1 htb rate 1mbit
    tc qdisc add dev lo parent 1:1 tbf rate 1mbit burst 4000 limit 8000`,
  );
  if (failure)
    throw new UserError(
      `capping bandwidth needs tc, and policy routing, sch_htb and sch_tbf in the kernel (${failure})`,
    );
}

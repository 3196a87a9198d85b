// `kubedrill doctor`: checks what kubedrill needs of a machine.
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism, loadavg, totalmem } from "node:os";
import { dirname } from "node:path";
import { messageOf } from "#base/errors";
import { findHostIds, subordinateGrants, userName } from "#host/host-ids";
import { packageFile } from "#host/package-files";
import type { StateFolder } from "#state/state-folder";
import { hostManager, installCommand, onLinux } from "#toolbox/distribution";
import { findProgram } from "#toolbox/programs";
import { provideTool } from "#toolbox/provide";
import type { ToolName } from "#toolbox/tools";
import { describeCapacity } from "./capacity.ts";
import { whyNoNamespaces } from "./isolation.ts";
import { provideNetfilter } from "./netfilter.ts";
import { forgetTrials } from "./passed-trials.ts";
import { describeShaping } from "./traffic-faults.ts";
import { describeIds } from "./user-ids.ts";

interface HostRequirement {
  readonly name: string;
  /** `limited` means that a cluster starts, but can do less. */
  readonly state: "ok" | "limited" | "missing";
  /** The finding and, unless the state is `ok`, how to fix it. */
  readonly detail: string;
}

async function tryRequirement(
  name: string,
  stateIfUnmet: HostRequirement["state"],
  find: () => string | Promise<string>,
  fix = "",
): Promise<HostRequirement> {
  try {
    return { name, state: "ok", detail: await find() };
  } catch (error) {
    return { name, state: stateIfUnmet, detail: messageOf(error) + fix };
  }
}

function writable(folder: string): string {
  let existing = folder;
  while (!existsSync(existing)) existing = dirname(existing);
  if (!statSync(existing).isDirectory()) throw new Error(`${existing} is not a folder`);
  accessSync(existing, constants.W_OK | constants.X_OK);
  return folder;
}

function loadable(name: string): string {
  try {
    createRequire(packageFile("package.json"))(name);
    return "loads";
  } catch (error) {
    throw new Error(messageOf(error).split("\n")[0], { cause: error });
  }
}

function idsRequirement(): HostRequirement {
  const machine = { user: userName(), manager: hostManager(), grants: subordinateGrants().join("\n") };
  return { name: "user ids", ...describeIds(findHostIds(), machine) };
}

function perlRequirement(): HostRequirement {
  const path = findProgram("perl");
  if (path) return { name: "perl", state: "ok", detail: path };
  const command = installCommand(onLinux("perl"), hostManager());
  const fix = command ? `run \`${command}\`` : "install it";
  return { name: "perl", state: "limited", detail: `without it, containers have no terminals; ${fix}` };
}

/** Checks every requirement, and fetches the programs that are missing, as `up` would. */
export async function checkHostRequirements(
  folder: StateFolder,
  remark: (text: string) => void,
): Promise<HostRequirement[]> {
  const tool = (name: ToolName, stateIfUnmet: HostRequirement["state"]): Promise<HostRequirement> =>
    tryRequirement(name, stateIfUnmet, () =>
      provideTool(name, { onFetch: () => remark(`Fetching ${name}, this once.`) }),
    );
  const reinstall = "; install kubedrill again on this machine, with npm's optional dependencies";
  const tryRules = async (): Promise<string> => `${(await provideNetfilter(remark)).nft} applied trial rules`;
  forgetTrials();
  const problem = await whyNoNamespaces(folder, remark);
  const requirements = [
    // The command has refused a Node that is too old before it comes here.
    { name: "Node.js", state: "ok", detail: process.versions.node } as const,
    tryRequirement(
      "state folder",
      "missing",
      () => writable(dirname(folder.path)),
      "; set KUBEDRILL_HOME to another folder",
    ),
    tryRequirement("store (lmdb)", "missing", () => loadable("lmdb"), reinstall),
    tryRequirement("terminals (node-pty)", "limited", () => loadable("@lydell/node-pty"), reinstall),
    tool("nats-server", "missing"),
    tool("kubectl", "limited"),
    {
      name: "namespaces",
      state: problem ? "limited" : "ok",
      detail: problem ?? "a trial container ran",
    } as const,
    ...(problem
      ? []
      : [
          idsRequirement(),
          tool("crun", "limited"),
          tool("busybox", "limited"),
          perlRequirement(),
          tryRequirement("nftables", "limited", tryRules),
          tryRequirement("delay and throttle", "limited", describeShaping),
        ]),
    {
      name: "capacity",
      ...describeCapacity({
        cores: availableParallelism(),
        load: loadavg()[0] ?? 0,
        machineBytes: totalmem(),
        limitBytes: process.constrainedMemory(),
      }),
    },
  ];
  return Promise.all(requirements.map(async (each) => each));
}

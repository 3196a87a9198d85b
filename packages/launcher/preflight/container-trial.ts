import { join } from "node:path";
import { findHostIds, inUserNamespace } from "#host/host-ids";
import { DIST_DIRECTORY } from "#host/package-files";
import { findProgram, runProgram } from "#toolbox/programs";
import { findTool, provideTool } from "#toolbox/provide";
import { trialOf } from "./passed-trials.ts";

const TRIAL_TIMEOUT_MS = 60_000;
const UNSHARE_LIKE_A_NODE = ["unshare", "-nmpf", "--mount-proc", "--kill-child"];
/** Node 20 is slow to read extra CA certificates, and the trial needs none. */
const SCRIPT = 'mount -n -t tmpfs tmpfs /run; unset NODE_EXTRA_CA_CERTS; exec "$@"';

/**
 * Finds busybox for the trial. A pod's hostname is set by busybox or by `hostname`, so busybox is downloaded only if
 * both are missing.
 */
async function busyboxForTrial(): Promise<string | undefined> {
  const found = findProgram("hostname") ? findTool("busybox") : provideTool("busybox");
  return found.catch(() => undefined);
}

/**
 * Starts a real container with the runtime's own code. Gives why it failed, or undefined if it ran.
 * Rejects if not even a node's namespaces could be made. `helpers` names the other programs that this depends on.
 */
export async function containerTrialFailure(
  crun: string,
  helpers: readonly string[],
): Promise<string | undefined> {
  const busybox = await busyboxForTrial();
  const trial = [
    process.execPath,
    join(DIST_DIRECTORY, "container-preflight.cjs"),
    crun,
    ...(busybox ? [busybox] : []),
  ];
  const memory = trialOf([...trial, ...helpers.map(findProgram)]);
  if (memory.hasPassed()) return undefined;
  const output = await runProgram(
    [
      ...inUserNamespace(findHostIds()),
      ...UNSHARE_LIKE_A_NODE,
      "sh",
      "-ec",
      SCRIPT,
      "kubedrill-trial",
      ...trial,
    ],
    {
      timeoutMs: TRIAL_TIMEOUT_MS,
    },
  );
  const failure = output.trim().replace(/\s*\n\s*/g, "; ") || undefined;
  if (!failure) memory.notePass();
  return failure;
}

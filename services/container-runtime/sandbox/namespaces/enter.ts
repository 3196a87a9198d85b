// The command lines that start a program in a container. Each tool in them execs the next. No tool that still has
// privileges is read from the container's root, or sees the container's variables.
import { nsenterFlags } from "#host/nsenter";
import { shell } from "../../processes/tools.ts";
import { withCarriedEnv, type CommandLine, type EnvSetter } from "../env-setter.ts";
import type { Stdio } from "../sandbox.ts";
import { CONTAINER_UID } from "./base-image.ts";

export interface Command extends CommandLine {
  readonly workingDir: string;
  readonly stdio: Stdio;
  readonly setEnv: EnvSetter;
}

/** The line that the container's first process writes to stderr, with its PID, before it waits for a line on stdin. */
export const MOUNTED = /^mounted (\d+)$/m;
/**
 * The line that the first process writes once it is confined. A command that joined it sooner would see the host's
 * root.
 */
export const ENTERED = /^entered$/m;
/** The descriptor to which an exec'd command writes a line once it is inside the container. */
export const JOINED_FD = 3;

// The first process is PID 1 of the new namespace, but /proc is still the node's. It changes its root and drops its
// privileges in one step, because after a pivot_root the tool that drops them would come from a root that the
// manifest's volumes help to make. The kernel also refuses new user namespaces to a process that has changed its root
// in this way.
const FIRST_PROCESS = `fstab=$1 root=$2; shift 2
mount -n -c -i -a -T "$fstab"
read -r pid rest < /proc/self/stat
echo "mounted $pid" >&2
read -r go
exec unshare -U --map-user=${CONTAINER_UID} --map-group=${CONTAINER_UID} --root="$root" "$@"`;

const quoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;

function stdinRedirection({ input, terminal }: Stdio): string {
  // The leader of a session takes control of a terminal by opening it.
  if (terminal) return "<>/proc/self/fd/1";
  return input === undefined ? "</dev/null" : "<&4";
}

/**
 * The script that reports "entered" and runs the program. Until then stdin and stderr serve the set-up, and the
 * program's own are on descriptors 4 and 5. The env setter is tested first, since a failure after "entered" would
 * look like the program's own exit.
 */
function enteredScript({ stdio, setEnv }: Command): string {
  return `cd -P "$1"; shift
${setEnv([], ["/bin/sh", "-c", ":"]).map(quoted).join(" ")} >&2
echo entered >&2; exec "$@" ${stdinRedirection(stdio)} 2>&5 4<&- 5>&-`;
}

const JOINING = `cd -P "$1"; shift; echo >&${JOINED_FD}; exec "$@" ${JOINED_FD}>&-`;

// Runs a command and waits for it, and keeps the shell's own "Killed" message out of the command's output.
const RUN_AND_WAIT = 'exec 4>&2 2>/dev/null; (exec "$@" 2>&4 4>&-); exit $?';

// Waits for the container from outside its PID namespace. `unshare --fork` would report a SIGKILL as exit code 1.
const WAITER = 'setpriv --pdeathsig KILL --no-new-privs setsid "$@"; exit $?';

/**
 * The command line that starts a container. Each process in the chain dies with its parent, so the container dies
 * with the runtime.
 */
export function containerCommand(
  command: Command,
  {
    podFlags,
    fstab,
    root,
  }: { readonly podFlags: readonly string[]; readonly fstab: string; readonly root: string },
): CommandLine {
  const { argv, env } = withCarriedEnv(command.setEnv, command);
  const confined = shell(enteredScript(command), command.workingDir, ...argv);
  return {
    argv: [
      ...["setpriv", "--pdeathsig", "KILL", "nsenter", ...podFlags, "unshare", "--mount", "--pid"],
      ...shell(WAITER, ...shell(FIRST_PROCESS, fstab, root, ...confined)),
    ],
    env,
  };
}

/** The command line that runs a command in the container whose first process is `pid`. */
export function execCommand(command: Command, pid: number): CommandLine {
  const { argv, env } = withCarriedEnv(command.setEnv, command);
  const joinProcesses = ["nsenter", ...nsenterFlags(pid, ["pid"]), "--no-fork"];
  const joinTheRest = [
    ...["nsenter", ...nsenterFlags(pid, ["user", "mount", "net", "uts", "ipc"])],
    ...[`--root=/proc/${pid}/root`, `--wd=/proc/${pid}/root`, "--preserve-credentials"],
  ];
  // A shell does the forking: nsenter would stop itself when its child is throttled, and stay so.
  // A terminal's session must be led from inside, where job control can see its leader.
  const session = command.stdio.terminal ? ["setsid", "--ctty"] : [];
  const confined = shell(JOINING, command.workingDir, ...argv);
  const inside = shell(RUN_AND_WAIT, ...session, ...joinTheRest, ...confined);
  return { argv: ["setpriv", "--no-new-privs", ...joinProcesses, ...inside], env };
}

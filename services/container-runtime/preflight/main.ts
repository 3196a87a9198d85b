// The preflight check of `up` and `doctor`: starts one container as a pod's is started, and execs in it as a probe
// does. The caller runs this in temporary namespaces. It prints nothing on success, and otherwise the cause.
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { messageOf } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { podSubnet } from "#protocol/names/network";
import { SYSTEM_PATH } from "../images/environment.ts";
import { filesOfNode, hostTools } from "../images/host-tools.ts";
import { NamedPipes } from "../processes/named-pipes.ts";
import { shell } from "../processes/tools.ts";
import { namespaceIsolator } from "../sandbox/namespaces/isolator.ts";
import { CONTROL_FD, type RunningProgram } from "../sandbox/sandbox.ts";
import { SandboxError } from "../sandbox/sandbox-error.ts";

/** The node's folder. The caller has mounted an empty file system on /run. */
const DIRECTORY = "/run/preflight/node";
const NODE = { index: 1 };
const POD = {
  hostname: "preflight",
  fullHostname: "",
  resolvConf: "",
  extraHosts: "",
  hostNetwork: false,
  portMappings: [],
  sharesProcesses: false,
  sysctls: {},
  ids: [],
};
const NO_HOST_PORTS = { open: () => Promise.resolve(), close: () => Promise.resolve() };

/**
 * The container's script, which prints its PID, an argument and a variable, and runs until its control channel
 * closes.
 */
const SCRIPT = `echo "$$ $1 $WORD"; read -r line <&${CONTROL_FD}`;
const ARGUMENT = "-S";
const WORD = "two words";

async function firstLineOf(input: Readable): Promise<string> {
  for await (const line of createInterface({ input })) return line;
  return "";
}

async function startContainer(
  pipes: NamedPipes,
  [crun, busybox]: readonly string[],
): Promise<RunningProgram> {
  const node = { node: NODE, directory: DIRECTORY, crun, busybox };
  const isolator = await namespaceIsolator(
    { ...node, cluster: { images: [] } },
    { clock: systemClock(), pipes, hostPortsFor: () => NO_HOST_PORTS, volumePlugins: [] },
  );
  const sandbox = await isolator.createSandbox(POD, `${podSubnet(NODE.index)}.2`);
  const { reader, childEnd } = await pipes.open();
  const program = {
    ...filesOfNode(hostTools(node)),
    argv: shell(SCRIPT, ARGUMENT),
    env: { PATH: SYSTEM_PATH, WORD },
    fromManifest: false,
    hasControlChannel: true,
  };
  const running = await sandbox
    .launch({
      id: "preflight",
      program,
      security: {},
      resources: {},
      workingDir: "/",
      mounts: [],
      readOnlyRoot: false,
      folder: DIRECTORY,
      stdio: { output: childEnd.stdio, errors: childEnd.stdio },
    })
    .finally(childEnd.close)
    .catch(async (error: unknown) => {
      // A crun that cannot run at all, as when it lacks a library, says why only on stderr.
      const printed = await firstLineOf(reader);
      throw printed ? new Error(printed) : error;
    });
  const output = await firstLineOf(reader);
  const expected = `1 ${ARGUMENT} ${WORD}`;
  if (output === expected) return running;
  throw new Error(`its program should have run as PID 1 and printed "${expected}", but printed "${output}"`);
}

/** Checks that Node runs in the container, since the stand-in and the built-in images need it. */
async function runNodeIn(container: RunningProgram, pipes: NamedPipes): Promise<void> {
  const { reader, childEnd } = await pipes.open();
  const { exitCode } = await container.exec([process.execPath, "--version"], {
    output: childEnd.stdio,
    errors: childEnd.stdio,
  });
  childEnd.close();
  const [code, output] = await Promise.all([exitCode, text(reader)]);
  if (code !== 0) throw new Error(`a command run in it ended with ${code}: ${output.trim()}`);
}

/** `tools` are the paths of crun and, if there is one, of busybox. */
async function runPreflight(tools: readonly string[]): Promise<void> {
  const pipes = new NamedPipes(join(DIRECTORY, "pipes"));
  pipes.preallocate();
  await runNodeIn(await startContainer(pipes, tools), pipes);
}

runPreflight(process.argv.slice(2)).then(
  () => process.exit(),
  (error: unknown) => {
    console.log(error instanceof SandboxError ? error.detail : messageOf(error));
    process.exit();
  },
);

// Starts one container: decides its confinement, lays out its root, and has crun run its program.
import { close, openSync, readdirSync, readFileSync } from "node:fs";
import { someOf } from "#base/words";
import { ownerOnDisk } from "#host/id-map";
import { whyCapabilitiesAreLost } from "#protocol/messages/real-images";
import type { Environment } from "../../images/program.ts";
import { parseStat } from "../../processes/proc-table.ts";
import { signal } from "../../processes/process-table.ts";
import { checkExecutable } from "../executable.ts";
import type { Execution, IgnoredField, LaunchRequest, RunningProgram, Stdio } from "../sandbox.ts";
import { DEFAULT_HOME, DEFAULT_UID, hostRootAccountFiles, readAccountFiles } from "./accounts.ts";
import type { AccountFiles, Owner } from "./accounts.ts";
import type { BaseImages } from "./base-image.ts";
import { plainView, type CgroupView } from "./cgroup-view.ts";
import { confine } from "./confinement.ts";
import { layOutRoot, mountProc, type PodFiles } from "./container-root.ts";
import type { Crun, CrunProcess } from "./crun.ts";
import type { MemoryMounts } from "./memory-mounts.ts";
import { parseMountinfo } from "./mount-table.ts";
import { ociConfig, ociProcess, type Command, type NamespaceFiles } from "./oci-config.ts";
import { linkTargetOf, locatorIn } from "./resolve-in-root.ts";
import { UNHONOURED_BECAUSE } from "./unhonoured.ts";

/** The parts of the isolator that all of a node's containers share. */
export interface NodeContext {
  readonly crun: Crun;
  readonly bases: BaseImages;
  readonly hasIdRange: boolean;
  readonly memory: MemoryMounts;
  /** Found when it is first needed, so that it does not delay the node's start. */
  readonly cgroupView: () => Promise<CgroupView>;
  /** Whether the node's disk can hold an overlay's writable layer. Another overlay, or NFS, cannot. */
  readonly hasLayersOnDisk: boolean;
  /** The size of the memory in which a pod's layers are kept otherwise. */
  readonly layerMemoryBytes: number;
}

export interface PodContext {
  readonly files: PodFiles;
  readonly namespaces: NamespaceFiles;
  readonly ids: readonly number[];
  /** The folder for the container's writable layers. */
  readonly layers: string;
}

const UNSEEN_LIMITS = { field: "cgroup files", reason: UNHONOURED_BECAUSE.cgroupFiles };
const ROOT: Owner = { uid: 0, gid: 0 };
/** The highest exit code with which a program fails by itself, and not by a signal. */
const MAX_OWN_EXIT_CODE = 127;

function accountFilesOf({ program, imageUser, security }: LaunchRequest): AccountFiles {
  if (program.image) return readAccountFiles(program.image.folder);
  if (imageUser !== undefined) return hostRootAccountFiles();
  const uid = security.runAsUser ?? DEFAULT_UID;
  return hostRootAccountFiles({ uid, gid: security.runAsGroup ?? uid });
}

function ignoredFileCapabilities({ program }: LaunchRequest, hasIdRange: boolean): IgnoredField[] {
  const lost = program.image?.lostCapabilities ?? [];
  if (lost.length === 0) return [];
  return [
    { field: `the file capabilities of ${someOf(lost, 3)}`, reason: whyCapabilitiesAreLost(hasIdRange) },
  ];
}

const mountNamespaceOf = (pid: number | string): string | undefined => linkTargetOf(`/proc/${pid}/ns/mnt`);

/** The group of a process, or its own PID if it is gone. crun starts a command in a group that it does not lead. */
function groupOf(pid: number): number {
  try {
    return parseStat(readFileSync(`/proc/${pid}/stat`, "latin1")).group;
  } catch {
    return pid;
  }
}

/** Kills what a program leaves behind in a PID namespace that is not its own, and that therefore does not end with it. */
async function exitWithoutLeftovers({ pid, exitCode }: CrunProcess): Promise<number> {
  let held: number;
  try {
    // While the namespace is held open, no other can get its number.
    held = openSync(`/proc/${pid}/ns/mnt`, "r");
  } catch {
    return exitCode;
  }
  const code = await exitCode;
  const namespace = linkTargetOf(`/proc/self/fd/${held}`);
  const killed = new Set<string>();
  for (let before = -1; before < killed.size;) {
    before = killed.size;
    for (const name of readdirSync("/proc")) {
      if (killed.has(name) || !/^\d/.test(name) || mountNamespaceOf(name) !== namespace) continue;
      signal(Number(name), "SIGKILL");
      killed.add(name);
    }
  }
  close(held, () => {});
  return code;
}

/** `bundle` is the container's folder in the node's scratch space. */
export async function launchContainer(
  bundle: string,
  { crun, bases, hasIdRange, hasLayersOnDisk, cgroupView }: NodeContext,
  pod: PodContext,
  request: LaunchRequest,
): Promise<RunningProgram> {
  const { id, program, imageUser, stdio, target } = request;
  const accountFiles = accountFilesOf(request);
  const confinement = confine({
    context: request.security,
    imageUser,
    accountFiles,
    isRealImage: program.image !== undefined,
    hasIdRange,
    podIds: pod.ids,
    hostNetwork: pod.namespaces.net === undefined,
    privateHostFile: hasIdRange ? await bases.privateFiles.firstAmong(program.hostPaths) : undefined,
  });
  const view = await cgroupView();
  const { cpuLimitMillis, memoryLimitBytes } = request.resources;
  const hidesLimits =
    view === plainView && Boolean(cpuLimitMillis || memoryLimitBytes) && !program.hasControlChannel;
  // An image that is not known would have folders that its user can write to.
  const { uid, gid } = imageUser === undefined ? confinement.user : ROOT;
  const { builder, workingDir, cgroupFiles } = await layOutRoot(bundle, bases, pod.files, request, {
    accountFiles,
    mapsHostUser: confinement.mapsHostUser,
    needsPublicFolders: hasIdRange && confinement.mapsHostUser,
    owner: hasIdRange ? { uid: ownerOnDisk(uid), gid: ownerOnDisk(gid) } : ROOT,
    disk: pod.layers,
    cgroupView: view,
  });

  const commandOf = (argv: readonly string[], env: Environment, { terminal }: Stdio): Command => {
    const { HOME, ...others } = env;
    // The sandbox names a home before the user is known. Where it is known, its account has the right one.
    const hasWrongHome = HOME === DEFAULT_HOME && imageUser !== undefined && !program.image;
    return { argv, env: hasWrongHome ? others : env, workingDir, terminalSize: terminal?.size };
  };
  const namespaces = { ...pod.namespaces, ...(target && { pid: `/proc/${target.pid}/ns/pid` }) };
  if (namespaces.pid !== undefined) mountProc(builder);
  const main = await crun.run({
    id,
    bundle,
    config: ociConfig({
      command: commandOf(program.argv, program.env, stdio),
      confinement,
      root: builder.root,
      readOnlyRoot: request.readOnlyRoot,
      namespaces,
      privateProcFiles: bases.privateProcFiles,
    }),
    fstab: builder.fstab,
    pidNamespace: namespaces.pid,
    stdio,
    hasControlChannel: program.hasControlChannel,
    checkMounts(pid) {
      builder.verify(parseMountinfo(readFileSync(`/proc/${pid}/mountinfo`, "utf8")));
      checkExecutable(program, workingDir, locatorIn(`/proc/${pid}/root${builder.root}`));
    },
  });
  const { pid, control } = main;
  // In a PID namespace of its own, an orphan becomes the program's child, and is found by that.
  const mountNamespace = namespaces.pid === undefined ? undefined : mountNamespaceOf(pid);
  const exitCode = namespaces.pid === undefined ? main.exitCode : exitWithoutLeftovers(main);
  const hasExited = (): boolean => mountNamespaceOf(pid) === undefined;
  void exitCode.then((code) => {
    // The program may have failed on a file that became private since the search.
    if (code > 0 && code <= MAX_OWN_EXIT_CODE) bases.privateFiles.forget(program.hostPaths);
  });

  return {
    pid,
    exitCode,
    control,
    mountNamespace,
    user: confinement.user,
    ignored: [
      ...confinement.ignored,
      ...ignoredFileCapabilities(request, hasIdRange),
      ...(hidesLimits ? [UNSEEN_LIMITS] : []),
    ],
    writableFolders: [...builder.uppersInMemory, ...(hasLayersOnDisk ? [] : [pod.layers])],
    memoryFolders: [
      pod.files.sharedMemory,
      ...request.mounts.flatMap(({ volume, readOnly }) =>
        volume.isInMemory && !readOnly ? volume.folder : [],
      ),
    ],
    cgroupFiles,
    checkExecutable(command): void {
      try {
        checkExecutable(command, workingDir, locatorIn(`/proc/${pid}/root`));
      } catch (error) {
        // A container that has just ended has no files. The exec then fails for the right reason.
        if (!hasExited()) throw error;
      }
    },
    async exec(argv, io, env = program.env): Promise<Execution> {
      try {
        const command = await crun.exec(
          { id, bundle },
          ociProcess(commandOf(argv, env, io), confinement),
          io,
        );
        return { ...command, group: groupOf(command.pid) };
      } catch (error) {
        if (hasExited()) await exitCode;
        throw error;
      }
    },
  };
}

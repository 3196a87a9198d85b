// Runs kubedrill as a user with no privileges, with or without subordinate ids, whoever runs the tests.
import { chownSync, copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { findHostIds } from "#host/host-ids";
import { removeTree } from "#host/remove-tree";
import { provideTool } from "#toolbox/provide";
import { TestCluster } from "./cluster.ts";
import { attempt, PROJECT, run, startProgram } from "./programs.ts";

const IS_ROOT = process.getuid() === 0;
const NOBODY = 65534;
const TOOLS = ["nats-server", "busybox"];

/** False if the tests run as an ordinary user who has no subordinate ids. Skip the tests that need them then. */
export const CAN_HAVE_ID_RANGE = findHostIds().kind !== "one";

// The mounts are in a namespace of the command's own, so the machine's /etc/subuid is untouched. The project and Node
// are mounted too, since they may be in root's home folder.
const AS_NOBODY = `folder=$1 project=$2 node=$3; shift 3
mount -n --bind "$folder/subids" /etc/subuid
mount -n --bind "$folder/subids" /etc/subgid
mount -n --rbind "$project" "$folder/project"
mount -n --bind "$node" "$folder/bin/node"
cd "$folder"
exec setpriv --reuid=${NOBODY} --regid=${NOBODY} --clear-groups "$@"`;

/**
 * Makes an unprivileged user whose home is `folder`. Gives `prefix`, the words that run a command as that user under
 * the same PID, and the paths at which the user finds `node` and the `project`.
 */
export function unprivilegedUser(folder, { subordinateIds }) {
  if (!IS_ROOT) {
    // newuidmap is a setuid program, so it fails without new privileges.
    return {
      prefix: subordinateIds ? [] : ["setpriv", "--no-new-privs"],
      node: process.execPath,
      project: PROJECT,
    };
  }
  for (const name of ["project", "bin"]) mkdirSync(join(folder, name), { recursive: true });
  writeFileSync(join(folder, "bin", "node"), "");
  writeFileSync(join(folder, "subids"), subordinateIds ? `${NOBODY}:1900000000:65536\n` : "");
  chownSync(folder, NOBODY, NOBODY);
  const unshare = ["unshare", "--mount", "sh", "-ec", AS_NOBODY, "sh", folder, PROJECT, process.execPath];
  const variables = ["env", "-u", "XDG_CACHE_HOME", "-u", "XDG_RUNTIME_DIR", `HOME=${folder}`];
  return {
    prefix: [...unshare, ...variables, `PATH=${folder}/bin:/usr/local/bin:/usr/bin:/bin`],
    node: join(folder, "bin", "node"),
    project: join(folder, "project"),
  };
}

/** A TestCluster whose `kubedrill` commands run as an unprivileged user. Files that they read must be public. */
export class UnprivilegedCluster extends TestCluster {
  constructor(user) {
    super();
    this.setUser(user);
  }

  /** Gives the user subordinate ids or takes them away, for the commands that follow. */
  setUser({ subordinateIds }) {
    this.user = unprivilegedUser(this.home, { subordinateIds });
  }

  /** Gives the user copies of the tools, so that no command has to download one. `up` calls it. */
  async provideTools() {
    this.tools ??= Promise.all(
      TOOLS.map(async (name) => {
        mkdirSync(join(this.home, "tools"), { recursive: true });
        const copy = join(this.home, "tools", name);
        copyFileSync(await provideTool(name), copy);
        this.env[`KUBEDRILL_${name.toUpperCase().replaceAll("-", "_")}`] = copy;
      }),
    );
    await this.tools;
  }

  async up(settings, ...flags) {
    await this.provideTools();
    await super.up(settings, ...flags);
  }

  async dispose() {
    await this.kubedrill("down", "--erase");
    removeTree(this.home);
  }

  /** The program and arguments that run `argv` as the user. */
  asUser(...argv) {
    const [program, ...args] = [...this.user.prefix, ...argv];
    return [program, args];
  }

  #commandLine(args) {
    return this.asUser(this.user.node, join(this.user.project, "bin", "kubedrill"), ...args);
  }

  kubedrill(...args) {
    return run(...this.#commandLine(args), { env: this.env });
  }

  tryKubedrill(...args) {
    return attempt(...this.#commandLine(args), { env: this.env });
  }

  startKubedrill(...args) {
    return startProgram(...this.#commandLine(args), this.env);
  }
}

/** Like `useCluster`. `user` is `{ subordinateIds }`. */
export function useUnprivilegedCluster(user, settings, ...flags) {
  const cluster = new UnprivilegedCluster(user);
  beforeAll(() => cluster.up(settings, ...flags));
  afterAll(() => cluster.dispose());
  return cluster;
}

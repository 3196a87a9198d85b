import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { errnoOf, messageOf, UserError } from "#base/errors";
import { diskIsFull, isOutOfRoom } from "#host/disk-space";
import { removeTree } from "#host/remove-tree";
import { nodeOf } from "#protocol/names/component-names";

/** The files of one cluster. */
export class StateFolder {
  constructor(readonly path: string) {}

  get kubeconfig(): string {
    return join(this.path, "kubeconfig");
  }

  /** The file with the supervisor's address. The process that creates this file is the cluster's supervisor. */
  get contact(): string {
    return join(this.path, "supervisor.json");
  }

  /** An empty file, there from a cluster's first start until its data is first kept. */
  get neverKept(): string {
    return join(this.path, "never-kept");
  }

  /** The file that names the process which owns a throwaway cluster. */
  get owner(): string {
    return join(this.path, "owner.json");
  }

  get natsConfig(): string {
    return join(this.path, "nats.conf");
  }

  /** The file that tells Prometheus where the cluster's metrics are. */
  get prometheusTargets(): string {
    return join(this.path, "prometheus-targets.json");
  }

  /** The Unix sockets over which the supervisor and its components call each other. */
  get sockets(): string {
    return join(this.path, "sockets");
  }

  /** The proxy's copy of the routes, with which load can start while the proxy is down. */
  get routes(): string {
    return join(this.path, "routes.txt");
  }

  /** The files of the commands that a drill's `run` steps start. */
  get commands(): string {
    return join(this.path, "commands");
  }

  get kubectlCache(): string {
    return join(this.path, "kubectl-cache");
  }

  get logs(): string {
    return join(this.path, "logs");
  }

  get settings(): string {
    return join(this.path, "cluster.json");
  }

  /** The file that lists the cluster's current nodes. */
  get membership(): string {
    return join(this.path, "nodes.json");
  }

  /** The cluster's certificates and keys. */
  get pki(): string {
    return join(this.path, "pki.json");
  }

  /** The cluster's ports on the host, and the tokens of its live page and its metrics. */
  get addresses(): string {
    return join(this.path, "addresses.json");
  }

  get speedHistory(): string {
    return join(this.path, "speed.json");
  }

  get store(): string {
    return join(this.path, "store");
  }

  get nodes(): string {
    return join(this.path, "nodes");
  }

  /** The folder that holds a subfolder for each provisioned volume. */
  get volumes(): string {
    return join(this.path, "volumes");
  }

  /**
   * The command that erases this cluster, for messages. The command always names the cluster, or it might erase
   * another.
   */
  get eraseCommand(): string {
    return `\`kubedrill down --erase --name ${basename(this.path)}\``;
  }

  /** The path of a component's log. A slash becomes an underscore, which no component's name has. */
  logOf(component: string): string {
    return join(this.logs, `${component.replace("/", "_")}.log`);
  }

  storeBytes(): number {
    const files = existsSync(this.store) ? readdirSync(this.store) : [];
    const sizeOf = (file: string): number =>
      statSync(join(this.store, file), { throwIfNoEntry: false })?.size ?? 0;
    return files.reduce((sum, file) => sum + sizeOf(file), 0);
  }

  loggedComponents(): string[] {
    const files = existsSync(this.logs) ? readdirSync(this.logs) : [];
    return files.filter((file) => file.endsWith(".log")).map((file) => file.slice(0, -4).replace("_", "/"));
  }

  /** Creates the folder if need be, and runs the first `write` to it. */
  create<T>(write: () => T): T {
    try {
      mkdirSync(this.logs, { recursive: true, mode: 0o700 });
      return write();
    } catch (error) {
      throw new UserError(
        `cannot write to ${this.path} (${messageOf(error)}); set KUBEDRILL_HOME to another folder`,
      );
    }
  }

  clearNode(name: string): void {
    removeTree(join(this.nodes, name));
    for (const component of this.loggedComponents())
      if (nodeOf(component) === name)
        for (const file of [this.logOf(component), `${this.logOf(component)}.1`])
          rmSync(file, { force: true });
  }

  /** Removes the cluster's files, and leaves all others in case the user keeps files in the folder too. */
  clear({ keepData, keepLogs = false }: { readonly keepData: boolean; readonly keepLogs?: boolean }): void {
    const data = [
      this.settings,
      this.membership,
      this.speedHistory,
      this.pki,
      this.addresses,
      this.store,
      this.nodes,
      this.volumes,
      ...(keepLogs ? [] : [this.logs]),
    ];
    const runtimeFiles = [
      this.kubeconfig,
      this.kubectlCache,
      this.commands,
      this.natsConfig,
      this.sockets,
      this.routes,
      draftOf(this.routes),
      this.prometheusTargets,
      draftOf(this.prometheusTargets),
      this.neverKept,
      `${this.contact}.next`,
      this.contact,
      this.owner,
    ];
    for (const path of keepData ? runtimeFiles : [...data, ...runtimeFiles]) removeTree(path);
    for (const path of [
      this.kubeconfig,
      this.natsConfig,
      this.settings,
      this.membership,
      this.speedHistory,
      this.pki,
      this.addresses,
    ])
      rmSync(draftOf(path), { force: true });
    try {
      rmdirSync(this.path);
    } catch {
      // The folder holds kept data or the user's own files, or another process has just removed it.
    }
  }
}

const draftOf = (path: string): string => `${path}.new`;

/** Writes a file that only its owner can read. The write is atomic: a crash leaves the old content or the new. */
export function writePrivateFile(path: string, text: string): void {
  const draft = draftOf(path);
  // The mode applies only to a file that is created.
  rmSync(draft, { force: true });
  try {
    writeFileSync(draft, text, { mode: 0o600, flush: true });
    renameSync(draft, path);
  } catch (error) {
    if (!isOutOfRoom(error)) throw error;
    rmSync(draft, { force: true });
    throw diskIsFull(path);
  }
}

/** Parses a JSON file. Gives undefined if there is no such file. */
export function readJsonFile<T>(path: string): T | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8")) as T;
  } catch (error) {
    if (errnoOf(error) === "ENOENT") return undefined;
    throw new UserError(`cannot read ${path}: ${messageOf(error)}`);
  }
}

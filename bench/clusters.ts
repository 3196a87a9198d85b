// Runs one row on a new cluster of either kind.
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parse } from "yaml";
import { KubeClient } from "#client/kube-client";
import { removeTree } from "#host/remove-tree";
import { StateFolder } from "#state/state-folder";
import { liveContact } from "#state/supervisor-contact";
import { runProgram } from "#toolbox/programs";
import { provideTool } from "#toolbox/provide";
import { treeOf } from "./processes.ts";
import {
  secondsOf,
  SERVE,
  MeasuredCluster,
  WEB_IMAGE,
  type Figures,
  type Row,
  type ClusterAccess,
} from "./measured-cluster.ts";
import { webImageArchive } from "./web-image.ts";

export const KUBEDRILL = resolve("bin/kubedrill");
const REFERENCE = resolve("tools/reference/cluster");
const REFERENCE_DIRECTORY = process.env.KUBEDRILL_REF_DIR ?? join(tmpdir(), "kubedrill-ref");
export const ROW_LIMIT = { timeoutMs: 3_600_000 };

/** The clean-ups that must run before the process ends, however it does. */
export const cleanUps = new Set<() => Promise<unknown>>();

export async function thenCleanUp<T>(work: () => Promise<T>, cleanUp: () => Promise<unknown>): Promise<T> {
  cleanUps.add(cleanUp);
  try {
    return await work();
  } finally {
    if (cleanUps.delete(cleanUp)) await cleanUp();
  }
}

async function runOn(row: Row, access: ClusterAccess): Promise<Figures> {
  const cluster = new MeasuredCluster(access);
  return row.run(cluster).finally(() => cluster.close());
}

export async function onKubedrill(row: Row, image: string): Promise<Figures> {
  const [busybox] = await Promise.all([provideTool("busybox"), provideTool("nats-server")]);
  const home = mkdtempSync(join(tmpdir(), "kubedrill-bench-"));
  const env = { KUBEDRILL_IMAGE_STORE: join(home, ".images") };
  const kubedrill = (...args: string[]): Promise<string> =>
    runProgram(["env", `KUBEDRILL_HOME=${home}`, "KUBEDRILL_NAME=default", KUBEDRILL, ...args], { env });
  const images = row.withRealImage
    ? []
    : [{ match: WEB_IMAGE, command: [busybox, "sh", "-c", SERVE, busybox] }];
  const file = join(home, "cluster.yaml");
  writeFileSync(file, JSON.stringify({ isolation: "namespaces", images, ...row.cluster }));
  const work = async (): Promise<Figures> => {
    if (row.withRealImage) {
      writeFileSync(join(home, "image.tar"), await webImageArchive());
      await kubedrill("image", "load", join(home, "image.tar"));
    }
    const upSeconds = await secondsOf(() => kubedrill("up", "-f", file));
    // This answers once the standbys have started, which would otherwise fall inside the timed work.
    if (!row.isPartOfStart) await kubedrill("status");
    const folder = new StateFolder(join(home, "default"));
    const supervisor = liveContact(folder)?.pid;
    if (!supervisor) throw new Error("the cluster ended as soon as it was up");
    const pids = (): Promise<number[]> => Promise.resolve(treeOf(supervisor));
    return runOn(row, { api: new KubeClient(folder), image, upSeconds, pids, kubedrill });
  };
  return thenCleanUp(work, () => kubedrill("down").then(() => removeTree(home)));
}

/** Why the reference cannot run here, if it cannot. */
export function referenceObstacle(): string | undefined {
  if (process.env.REFERENCE === "no") return "REFERENCE is no";
  if (process.getuid?.() !== 0) return "it needs root";
  if (!existsSync(join(REFERENCE_DIRECTORY, "tools"))) return "run `tools/reference/cluster install` first";
  if (existsSync(join(REFERENCE_DIRECTORY, "state")))
    return `one is up in ${REFERENCE_DIRECTORY}; take it down, or set KUBEDRILL_REF_DIR`;
  return undefined;
}

/** Runs a row on the reference. Its API can be reached only from its own network, so a second process does the work there. */
export function onReference(name: string, row: Row): Promise<Figures> {
  const work = async (): Promise<Figures> => {
    const upSeconds = await secondsOf(() => runProgram([REFERENCE, "up", ...(row.reference ?? [])]));
    const self = [process.execPath, ...process.argv.slice(1, 2), "inside", name, String(upSeconds)];
    return JSON.parse(await runProgram([REFERENCE, "run", "--", ...self], ROW_LIMIT)) as Figures;
  };
  return thenCleanUp(work, () => runProgram([REFERENCE, "down"]));
}

export function insideReference(row: Row, upSeconds: number): Promise<Figures> {
  const folder = new StateFolder(join(REFERENCE_DIRECTORY, "state"));
  const config = parse(readFileSync(process.env.KUBECONFIG ?? "", "utf8")) as {
    clusters: { cluster: Record<string, string> }[];
  };
  for (const { cluster } of config.clusters)
    cluster["certificate-authority-data"] = readFileSync(cluster["certificate-authority"] ?? "", "base64");
  writeFileSync(folder.kubeconfig, JSON.stringify(config), { mode: 0o600 });
  return runOn(row, {
    api: new KubeClient(folder),
    image: WEB_IMAGE,
    upSeconds,
    pids: async () => (await runProgram([REFERENCE, "pids"])).split("\n").map(Number).filter(Boolean),
    kubedrill: () => Promise.reject(new Error("this row is kubedrill's alone")),
  });
}

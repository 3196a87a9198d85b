// Shows each container cgroup files with its own limits and usage. Programs find those files through
// /proc/self/mountinfo and statfs, which cannot be faked. So the host's real cgroups are mounted, read-only and from
// within the container's cgroup namespace, and plain files are mounted over them.
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { ResourcesInit } from "#proto/node";
import { CgroupFiles } from "../../limits/cgroup-files.ts";
import { CGROUP_V2, cgroupV1 } from "../../limits/cgroup-texts.ts";
import { runTool, shell } from "../../processes/tools.ts";
import type { RootBuilder } from "./root-builder.ts";

export const CGROUP_ROOT = "/sys/fs/cgroup";
const READ_ONLY = ["ro", "nosuid", "nodev", "noexec"];
const BIND = ["bind", ...READ_ONLY];
/** The JVM takes a machine that lacks one of these for one with no cgroups. */
const V1_CONTROLLERS = ["cpu", "cpuacct", "cpuset", "memory"];

type Mounts = Pick<RootBuilder, "ensure" | "mount">;

/** Adds the mounts to a container's root. `folder` is a new folder in memory for the files. */
export type CgroupView = (builder: Mounts, folder: string, resources: ResourcesInit) => CgroupFiles;

/** The v1 hierarchies that have controllers which we show, such as `cpu,cpuacct`. There is none on a host with v2. */
export const v1HierarchiesIn = (procCgroup: string): string[] =>
  [...procCgroup.matchAll(/^\d+:([\w,]+):/gm)]
    .map(([, hierarchy = ""]) => hierarchy)
    .filter((hierarchy) => hierarchy.split(",").some((controller) => V1_CONTROLLERS.includes(controller)));

/** `mountPoints` has an empty folder for each hierarchy. */
export function v1View(hierarchies: readonly string[], mountPoints: string, cpus: string): CgroupView {
  const format = cgroupV1(cpus);
  const homes = new Map(hierarchies.flatMap((home) => home.split(",").map((name) => [name, home] as const)));
  return (builder, folder, resources) => {
    for (const hierarchy of hierarchies) mkdirSync(join(folder, hierarchy), { recursive: true });
    for (const [name, home] of homes) if (name !== home) symlinkSync(home, join(folder, name));
    const root = builder.ensure(CGROUP_ROOT, "folder");
    builder.mount(mountPoints, root, "none", BIND);
    for (const hierarchy of hierarchies)
      builder.mount("cgroup", join(root, hierarchy), "cgroup", [...READ_ONLY, hierarchy]);
    builder.mount(folder, root, "none", BIND);
    const pathOf = (name: string): string | undefined => {
      const home = homes.get(name.slice(0, name.indexOf(".")));
      return home && join(folder, home, name);
    };
    return new CgroupFiles(format, pathOf, resources);
  };
}

/**
 * The JVM wants the folder itself to be of type cgroup2, so each file is mounted by itself. Only a file that the host's
 * group has can be, and `realFiles` lists those. systemd adds and removes them as it turns controllers on and off.
 */
export function v2View(realFiles: () => readonly string[]): CgroupView {
  return (builder, folder, resources) => {
    mkdirSync(folder, { recursive: true });
    const files = new CgroupFiles(CGROUP_V2, (name) => join(folder, name), resources);
    const real = realFiles();
    const lacksLimits = !real.includes("cpu.max") || !real.includes("memory.max");
    const mountWholeSet = (suffix: string): void => {
      const path = builder.ensure(`${CGROUP_ROOT}.${suffix}`, "folder");
      builder.mount("cgroup", path, "cgroup2", READ_ONLY);
      builder.mount(folder, path, "none", BIND);
    };
    // Of several mounts of cgroup2, the JVM reads the first and Go the last.
    if (lacksLimits) mountWholeSet("first");
    const root = builder.ensure(CGROUP_ROOT, "folder");
    builder.mount("cgroup", root, "cgroup2", READ_ONLY);
    for (const name of files.names.filter((each) => real.includes(each)))
      builder.mount(join(folder, name), join(root, name), "none", BIND);
    if (lacksLimits) mountWholeSet("last");
    return files;
  };
}

/** For a kernel that lets us mount no cgroups. Node and scripts find these files, and the JVM and Go do not. */
export const plainView: CgroupView = (builder, folder, resources) => {
  mkdirSync(folder, { recursive: true });
  builder.mount(folder, builder.ensure(CGROUP_ROOT, "folder"), "none", BIND);
  return new CgroupFiles(CGROUP_V2, (name) => join(folder, name), resources);
};

const TRY_V1 = 'at=$1; shift; for each; do mount -n -t cgroup -o "ro,$each" cgroup "$at/$each"; done';

/** Finds out which view the host allows. `folder` is a new folder in the node's scratch space. */
export async function findCgroupView(folder: string): Promise<CgroupView> {
  const hierarchies = v1HierarchiesIn(readFileSync("/proc/self/cgroup", "utf8"));
  mkdirSync(folder);
  if (hierarchies.length === 0) {
    await runTool(["unshare", "--cgroup", "mount", "-n", "-t", "cgroup2", "-o", "ro", "cgroup", folder]);
    return v2View(() => readdirSync(folder));
  }
  for (const hierarchy of hierarchies) mkdirSync(join(folder, hierarchy));
  await runTool(["unshare", "--cgroup", "--mount", ...shell(TRY_V1, folder, ...hierarchies)]);
  const cpus = /^Cpus_allowed_list:\s*(\S+)/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1];
  return v1View(hierarchies, folder, cpus ?? "0");
}

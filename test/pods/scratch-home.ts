import { homedir } from "node:os";
import { join } from "node:path";
import { writeFiles } from "../support/folders.ts";

/** Gives a cluster that is not yet up a home folder of its own, with these executable files. */
export function scratchHome(cluster, files) {
  const home = writeFiles(join(cluster.home, "user"), files, { mode: 0o755 });
  Object.assign(cluster.env, {
    HOME: home,
    // The state of clusters is hidden from pods, so the home folder must not be inside it.
    KUBEDRILL_HOME: join(cluster.home, "state"),
    XDG_CACHE_HOME: process.env.XDG_CACHE_HOME || join(homedir(), ".cache"),
  });
  cluster.kubeconfig = join(cluster.home, "state", "default", "kubeconfig");
  return home;
}

import type { Command } from "commander";
import { requireRunning } from "#client/handle";
import { provideTool } from "#toolbox/provide";
import { contextOf, controlOf, examples } from "../context.ts";
import { runInForeground } from "../run-in-foreground.ts";
import { print, remark } from "../terminal.ts";

/** `--name`, `--namespace` or `-n`. The group holds the value, if that is in the same word. */
const GLOBAL_FLAG = /^(?:--namespace|--name|-n)(=.*|(?<=^-n).+)?$/;

/**
 * Inserts `--` after `kubectl` or `etcdctl`, so that the later arguments go to that program. A `--name` that comes
 * first, and a lone `--help`, stay kubedrill's.
 */
export function separatePassThroughArgs(args: readonly string[]): string[] {
  const afterFlag = (at: number, flag: RegExp): number | undefined => {
    const [whole, value] = flag.exec(args[at] ?? "") ?? [];
    return whole === undefined ? undefined : at + (value ? 1 : 2);
  };
  let at = 0;
  while (GLOBAL_FLAG.test(args[at] ?? "")) at = afterFlag(at, GLOBAL_FLAG) ?? at;
  if (args[at] !== "kubectl" && args[at] !== "etcdctl") return [...args];
  const start = afterFlag(at + 1, /^--name(=.*)?$/) ?? at + 1;
  if (args.length === start + 1 && /^(--help|-h)$/.test(args[start] ?? "")) return [...args];
  return [...args.slice(0, start), "--", ...args.slice(args[start] === "--" ? start + 1 : start)];
}

export function addKubectl(program: Command): void {
  program
    .command("kubeconfig")
    .description("print the path of the cluster's kubeconfig")
    .addHelpText("after", examples("kubeconfig"))
    .action((_flags, command: Command) => {
      const { cluster } = contextOf(command);
      requireRunning(cluster);
      print(cluster.folder.kubeconfig);
    });

  program
    .command("kubectl")
    .description("run kubectl on this cluster, fetching it first if need be")
    .argument("[args...]", "passed on to kubectl; `help` gives its own help")
    .addHelpText("after", examples("kubectl get pods -A", "--name staging kubectl apply -f app.yaml"))
    .action(async (args: string[], _flags, command: Command) => {
      const { cluster, namespace } = contextOf(command);
      requireRunning(cluster);
      const kubectl = await provideTool("kubectl", { onFetch: () => remark("Fetching kubectl, this once.") });
      const { kubeconfig, kubectlCache } = cluster.folder;
      const flags = namespace ? [`--namespace=${namespace}`] : [];
      await runInForeground(kubectl, [...flags, ...args], {
        KUBECONFIG: kubeconfig,
        KUBECACHEDIR: kubectlCache,
      });
    });

  program
    .command("etcdctl")
    .description("run etcdctl on this cluster's store, fetching it first if need be")
    .argument("[args...]", "passed on to etcdctl; `help` gives its own help")
    .addHelpText("after", examples("etcdctl get --prefix --keys-only /kubedrill/objects/pods/"))
    .action(async (args: string[], _flags, command: Command) => {
      const { url, password } = await (await controlOf(contextOf(command))).openStore();
      const etcdctl = await provideTool("etcdctl", { onFetch: () => remark("Fetching etcdctl, this once.") });
      const access = { ETCDCTL_ENDPOINTS: url, ETCDCTL_USER: "root", ETCDCTL_PASSWORD: password };
      await runInForeground(etcdctl, args, access);
    });
}

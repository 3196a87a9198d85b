import { dirname, join } from "node:path";

/** The command line of one of the runtime's helper processes, whose bundles lie beside its own. */
export const helperCommand = (name: "terminal" | "pod-dialer"): [string, string] => [
  process.execPath,
  join(dirname(process.argv[1] ?? ""), `${name}.cjs`),
];

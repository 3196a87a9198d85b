import { join } from "node:path";

/** What Node is given to run one of the bundles. */
export const nodeArguments = (distDirectory: string, bundle: string): string[] => [
  join(distDirectory, "warm-start.cjs"),
  join(distDirectory, `${bundle}.cjs`),
];

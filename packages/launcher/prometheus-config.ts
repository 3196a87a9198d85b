import { readFileSync } from "node:fs";
import { packageFile } from "#host/package-files";
import type { StateFolder } from "#state/state-folder";

/** The shipped `prometheus.yml`, with the full paths of its alert rules and of this cluster's targets. */
export function prometheusConfigFor(folder: StateFolder): string {
  const shipped = (name: string): string => packageFile("deploy", "monitoring", name);
  return readFileSync(shipped("prometheus.yml"), "utf8")
    .replace("[alerts.yml]", () => JSON.stringify([shipped("alerts.yml")]))
    .replace(/\[prometheus-targets\.json.*\]/, () => JSON.stringify([folder.prometheusTargets]));
}

// Derives the default roles and bindings from a real cluster that is new, and whose controller manager has run.
import { writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { KubeObject } from "#kube/types";

const FILE = "services/api-server/rbac/default-policy.json";

const { items } = JSON.parse(await text(process.stdin)) as { items: KubeObject[] };
const lines = items
  .filter(({ metadata }) => metadata.labels?.["kubernetes.io/bootstrapping"] === "rbac-defaults")
  .map(({ apiVersion: _, metadata: { name, namespace, labels, annotations }, ...rest }) =>
    JSON.stringify({ metadata: { name, namespace, labels, annotations }, ...rest }),
  );
writeFileSync(FILE, `[\n${lines.join(",\n")}\n]\n`);

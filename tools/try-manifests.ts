// Dry-runs every YAML file beneath a folder, and prints where the cluster differs from the verdicts
// and defaulted specs in the folder's expected.json. Exits with 1 if there is any difference.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command } from "commander";
import { sameJson } from "#kube/meta";
import type { ObjectMeta, ServiceSpec } from "#kube/types";
import { provideTool } from "#toolbox/provide";

interface Printed {
  readonly kind: string;
  readonly metadata: ObjectMeta;
  readonly spec?: unknown;
}

interface Outcome {
  readonly accepted: boolean;
  readonly stderr?: string;
  readonly objects: readonly { readonly kind: string; readonly name?: string; readonly spec?: unknown }[];
}

type Kubectl = (args: readonly string[], input?: string) => { ok: boolean; stdout: string; stderr: string };

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
/** Kubernetes has no counterpart to the warnings about what kubedrill does not act on. */
const OWN_WARNING = /^Warning: .*\bkubedrill (stores|ignores) /;
const MAX_OUTPUT_BYTES = 64 * 2 ** 20;

function withoutAllocations(spec: ServiceSpec, given: ServiceSpec = {}): ServiceSpec {
  return {
    ...spec,
    ...(!given.clusterIP && { clusterIP: undefined, clusterIPs: undefined }),
    healthCheckNodePort: given.healthCheckNodePort,
    ports: spec.ports?.map((port, i) =>
      given.ports?.[i]?.nodePort ? port : { ...port, nodePort: undefined },
    ),
  };
}

const isRandom = (key: string, value: unknown): boolean =>
  /(^|\/)controller-uid$/.test(key) || (key === "name" && String(value).startsWith("kube-api-access-"));

/** The spec without what a server allocates, draws at random or takes from its default StorageClass. */
function stableSpec({ kind, metadata, spec }: Printed): unknown {
  if (!spec) return undefined;
  const given = JSON.parse(metadata.annotations?.[LAST_APPLIED] ?? "{}") as {
    spec?: ServiceSpec & { storageClassName?: string };
  };
  const kept =
    kind === "Service"
      ? withoutAllocations(spec, given.spec)
      : kind === "PersistentVolumeClaim" && given.spec?.storageClassName === undefined
        ? { ...spec, storageClassName: undefined }
        : spec;
  return JSON.parse(
    JSON.stringify(kept, (key, value: unknown) => (isRandom(key, value) ? undefined : value)),
  );
}

function dryRun(kubectl: Kubectl, file: string, input?: string): Outcome {
  const { ok, stdout, stderr } = kubectl(["apply", "--dry-run=server", "-o", "json", "-f", file], input);
  const printed = JSON.parse(stdout || '{"items":[]}') as Printed & { items?: Printed[] };
  const lines = stderr.split("\n").filter((line) => !OWN_WARNING.test(line));
  return {
    accepted: ok,
    stderr: lines.join("\n").trimEnd() || undefined,
    objects: (printed.items ?? [printed]).map((o) => ({
      kind: o.kind,
      name: o.metadata.name,
      spec: stableSpec(o),
    })),
  };
}

function outcomeOf(kubectl: Kubectl, file: string, text: string): Outcome {
  const whole = dryRun(kubectl, file);
  if (whole.accepted) return whole;
  // kubectl prints no JSON if any object fails, so each document gets a run of its own.
  return { ...whole, objects: text.split(/^---.*$/m).flatMap((part) => dryRun(kubectl, "-", part).objects) };
}

const isComposite = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null;

function* differences(path: string, got: unknown, want: unknown): Iterable<string> {
  if (sameJson(got, want)) return;
  if (!isComposite(got) || !isComposite(want) || Array.isArray(got) !== Array.isArray(want)) {
    const shown = (value: unknown): string => (value === undefined ? "nothing" : JSON.stringify(value));
    yield `${path}\n    got  ${shown(got)}\n    want ${shown(want)}`;
    return;
  }
  for (const key of Object.keys({ ...want, ...got })) {
    const step = Array.isArray(want) ? `[${key}]` : `${path && "."}${key}`;
    yield* differences(path + step, got[key], want[key]);
  }
}

function createNamespaces(kubectl: Kubectl, texts: readonly string[]): void {
  const names = texts.flatMap((text) =>
    [...text.matchAll(/^ +namespace: "?([a-z0-9-]+)/gm)].map((match) => match[1]),
  );
  const items = [...new Set(["default", ...names])].map((name) => ({
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name },
  }));
  const { ok, stderr } = kubectl(
    ["apply", "-f", "-"],
    JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  );
  if (!ok) command.error(`Could not create the manifests' namespaces: ${stderr}`, { exitCode: 2 });
}

async function tryManifests(folder: string, { kubeconfig }: { kubeconfig: string }): Promise<void> {
  const expectedFile = join(folder, "expected.json");
  if (!existsSync(expectedFile)) command.error(`${expectedFile} does not exist`, { exitCode: 2 });
  const expected = JSON.parse(readFileSync(expectedFile, "utf8")) as Record<string, Outcome>;
  const program = await provideTool("kubectl");
  const kubectl: Kubectl = (args, input) => {
    const options = { cwd: folder, input, encoding: "utf8", maxBuffer: MAX_OUTPUT_BYTES } as const;
    const { status, stdout, stderr } = spawnSync(
      program,
      ["--kubeconfig", resolve(kubeconfig), ...args],
      options,
    );
    return { ok: status === 0, stdout, stderr };
  };

  const files = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((file) => /\.ya?ml$/.test(file) && !/(^|\/)kustomization\./.test(file))
    .sort();
  const read = (file: string): string => readFileSync(join(folder, file), "utf8");
  createNamespaces(kubectl, files.map(read));

  let differing = 0;
  for (const file of files) {
    const want = expected[file];
    const found = want
      ? [...differences("", outcomeOf(kubectl, file, read(file)), want)]
      : ["not in expected.json"];
    if (found.length === 0) continue;
    differing += 1;
    console.log([file, ...found].join("\n  "));
  }
  console.log(`${files.length - differing} of ${files.length} files are as expected`);
  process.exitCode = differing > 0 ? 1 : 0;
}

const command: Command = new Command("try-manifests")
  .argument("<folder>", "holds YAML files and expected.json")
  .requiredOption("--kubeconfig <file>", "the cluster to try; the manifests' namespaces are created in it")
  .action(tryManifests);
await command.parseAsync();

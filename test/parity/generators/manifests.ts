// Valid manifests with a field or two changed at random, each sent as a dry run.
import { readFileSync } from "node:fs";
import { parseAllDocuments } from "yaml";
import { pathOf } from "../../support/api.ts";
import { pluralOf } from "../harness/client.ts";
import { masker } from "../harness/mask.ts";
import { inNamespace } from "../harness/run-scenario.ts";
import { seededChoices } from "./seeded-choices.ts";

const CASES = 500;
const ORIGINALS = parseAllDocuments(readFileSync(new URL("originals.yaml", import.meta.url), "utf8")).map(
  (each) => each.toJS(),
);
const NUMBERS = [-1, 0, 1, 2, 101, 65_536, 2_147_483_647];
const WORDS = [
  "",
  "Not Valid!",
  "other",
  "a".repeat(64),
  "-1",
  "0",
  "150%",
  "../up",
  "/root",
  "a.b/c",
  "None",
  "Never",
  "Exists",
];
const QUANTITIES = ["0", "-1", "1500m", "0.0001", "1e3", "9Ti"];

const isCollection = (value) => typeof value === "object" && value !== null;

/** Lists every field and item in a value, at any depth, as `[path, value]`. */
const fieldsIn = (value, path = []) =>
  Object.entries(value).flatMap(([key, inner]) => [
    [[...path, key], inner],
    ...(isCollection(inner) ? fieldsIn(inner, [...path, key]) : []),
  ]);

function candidatesFor(key, value) {
  if (typeof value === "number") return NUMBERS;
  const isQuantity = /cpu|memory|storage$|sizeLimit|[vV]alue$/.test(key) && /^\d/.test(value);
  return isQuantity ? QUANTITIES : WORDS;
}

/** Picks another value of the same type, so that the manifest gets past decoding to the rules. */
function replacementFor({ pick }, key, value) {
  if (Array.isArray(value)) return pick([[], [...value, ...structuredClone(value.slice(0, 1))]]);
  if (isCollection(value)) return {};
  if (typeof value === "boolean") return !value;
  return pick(candidatesFor(key, value).filter((candidate) => candidate !== value));
}

/** Changes the manifest in place, and returns a description of the change. */
function mutate(choices, manifest) {
  const fields = fieldsIn(manifest).filter(
    ([path]) => !["apiVersion", "kind", "metadata", "spec"].includes(path.join()),
  );
  const [path, value] = choices.pick(fields);
  const parent = path.slice(0, -1).reduce((at, step) => at[step], manifest);
  const key = path.at(-1);
  if (choices.below(100) < 30) {
    if (Array.isArray(parent)) parent.splice(Number(key), 1);
    else delete parent[key];
    return `no ${path.join(".")}`;
  }
  parent[key] = replacementFor(choices, key, value);
  return `${path.join(".")} ${parent[key].length > 0 && isCollection(value) ? "repeats its first" : `= ${JSON.stringify(parent[key])}`}`;
}

/** Lists the scalar fields and empty maps. Null and an empty list are left out: to a client they mean absent. */
function leavesOf({ metadata: { labels, annotations, finalizers }, ...rest }) {
  const fields = fieldsIn({ metadata: { labels, annotations, finalizers }, ...rest });
  const leaves = fields.filter(([, value]) =>
    isCollection(value) ? JSON.stringify(value) === "{}" : value !== undefined && value !== null,
  );
  return leaves.map(([path, value]) => `${path.join(".")} = ${JSON.stringify(value)}`);
}

/** Kubernetes prints a refused structure in its internal Go form, which kubedrill does not imitate. */
const withoutStructure = (message) =>
  message.replace(/^(\w+ value): (\{.*\}|\[\{.*\}\]|\[\]|null)(?=: |$)/, "$1: <structure>");

/** A few manifests make Kubernetes' validation panic, which closes the connection. */
function asDropped(error) {
  if (error.code !== "ECONNRESET") throw error;
  return { status: 500, headers: {}, body: { message: "the connection is dropped" } };
}

/** An original's transcript lists its defaults. An accepted mutant's lists how its answer differs from the original's. */
export function mutatedManifests({ client }) {
  return inNamespace(client, async (namespace) => {
    const mask = masker(namespace);
    async function dryRun(manifest, before) {
      const { status, headers, body } = await client
        .send("POST", `${pathOf(pluralOf(manifest), namespace)}?dryRun=All`, manifest)
        .catch(asDropped);
      const after = status < 300 ? leavesOf(body).map(mask) : [];
      const causes = body.details?.causes?.map(
        ({ field, message }) => `${field}: ${withoutStructure(message)}`,
      );
      // kubedrill adds a warning of its own for a field that it stores without acting on.
      const warnings = (headers.warning?.split(/(?:^|, )299 - /) ?? []).filter(
        (text) => text && !text.includes("kubedrill"),
      );
      const changes = [
        ...after.filter((leaf) => !before.includes(leaf)).map((leaf) => `has ${leaf}`),
        ...before
          .filter((leaf) => !after.some((other) => other.split(" = ")[0] === leaf.split(" = ")[0]))
          .map((leaf) => `lacks ${leaf.split(" = ")[0]}`),
      ];
      const details = status < 300 ? changes : [...new Set(causes ?? [body.message])];
      return {
        after,
        lines: [String(status), ...[...details, ...warnings.map((text) => `warns ${text}`)].map(mask).sort()],
      };
    }

    const transcripts = new Map();
    const answers = new Map();
    for (const original of ORIGINALS) {
      const { after, lines } = await dryRun(original, leavesOf(original).map(mask));
      if (after.length === 0)
        throw new Error(`the original ${original.kind} is refused: ${lines.join("; ")}`);
      answers.set(original, after);
      transcripts.set(`original ${original.kind} ${original.metadata.name}`, lines);
    }
    // Larger manifests get more of the cases.
    const weighted = ORIGINALS.flatMap((original) => fieldsIn(original).map(() => original));
    for (let seed = 1; seed <= CASES; seed++) {
      const choices = seededChoices(`manifest ${seed}`);
      const original = choices.pick(weighted);
      const mutant = structuredClone(original);
      const changes = choices.some(1, 2, () => mutate(choices, mutant));
      transcripts.set(
        `${seed} ${original.kind}: ${changes.join("; ")}`,
        (await dryRun(mutant, answers.get(original))).lines,
      );
    }
    return transcripts;
  });
}

// Valid manifests with a field or two changed at random, each sent as a dry run.
import { readFileSync } from "node:fs";
import { parseAllDocuments } from "yaml";
import { pathOf } from "../../support/api.ts";
import { pluralOf } from "../harness/client.ts";
import { masker } from "../harness/mask.ts";
import { inNamespace } from "../harness/play.ts";
import { diceFor } from "./dice.ts";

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

const isBranch = (value) => typeof value === "object" && value !== null;

/** Every place in a value, as `[path, what is there]`. */
const placesIn = (value, path = []) =>
  Object.entries(value).flatMap(([key, inner]) => [
    [[...path, key], inner],
    ...(isBranch(inner) ? placesIn(inner, [...path, key]) : []),
  ]);

/** Keeps the field's type, so that the manifest gets past decoding to the rules. */
function replacementFor({ pick }, key, value) {
  if (Array.isArray(value)) return pick([[], [...value, ...structuredClone(value.slice(0, 1))]]);
  if (isBranch(value)) return {};
  if (typeof value === "boolean") return !value;
  const choices =
    typeof value === "number"
      ? NUMBERS
      : /cpu|memory|storage$|sizeLimit|[vV]alue$/.test(key) && /^\d/.test(value)
        ? QUANTITIES
        : WORDS;
  return pick(choices.filter((choice) => choice !== value));
}

/** Changes the manifest in place, and says how. */
function mutate(dice, manifest) {
  const places = placesIn(manifest).filter(
    ([path]) => !["apiVersion", "kind", "metadata", "spec"].includes(path.join()),
  );
  const [path, value] = dice.pick(places);
  const [holder, key] = [path.slice(0, -1).reduce((at, step) => at[step], manifest), path.at(-1)];
  if (dice.below(100) < 30) {
    if (Array.isArray(holder)) holder.splice(Number(key), 1);
    else delete holder[key];
    return `no ${path.join(".")}`;
  }
  holder[key] = replacementFor(dice, key, value);
  return `${path.join(".")} ${holder[key].length > 0 && isBranch(value) ? "repeats its first" : `= ${JSON.stringify(holder[key])}`}`;
}

/** To a client, null and an empty list are the same as absent. */
function leavesOf({ metadata: { labels, annotations, finalizers }, ...rest }) {
  const places = placesIn({ metadata: { labels, annotations, finalizers }, ...rest });
  const leaves = places.filter(([, value]) =>
    isBranch(value) ? JSON.stringify(value) === "{}" : value !== undefined && value !== null,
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

/** An accepted original gives its defaults in full, and an accepted mutant how its answer differs from that one. */
export function mutatedManifests({ client }) {
  return inNamespace(client, async (namespace) => {
    const mask = masker(namespace);
    async function judge(manifest, before) {
      const { status, headers, body } = await client
        .send("POST", `${pathOf(pluralOf(manifest), namespace)}?dryRun=All`, manifest)
        .catch(asDropped);
      const after = status < 300 ? leavesOf(body).map(mask) : [];
      const causes = body.details?.causes?.map(
        ({ field, message }) => `${field}: ${withoutStructure(message)}`,
      );
      // What kubedrill stores without acting on, it says in a warning of its own.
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

    const [transcripts, answers] = [new Map(), new Map()];
    for (const original of ORIGINALS) {
      const { after, lines } = await judge(original, leavesOf(original).map(mask));
      if (after.length === 0)
        throw new Error(`the original ${original.kind} is refused: ${lines.join("; ")}`);
      answers.set(original, after);
      transcripts.set(`original ${original.kind} ${original.metadata.name}`, lines);
    }
    // Larger manifests get more of the cases.
    const weighted = ORIGINALS.flatMap((original) => placesIn(original).map(() => original));
    for (let seed = 1; seed <= CASES; seed++) {
      const dice = diceFor(`manifest ${seed}`);
      const original = dice.pick(weighted);
      const mutant = structuredClone(original);
      const changes = dice.some(1, 2, () => mutate(dice, mutant));
      transcripts.set(
        `${seed} ${original.kind}: ${changes.join("; ")}`,
        (await judge(mutant, answers.get(original))).lines,
      );
    }
    return transcripts;
  });
}

// The API's descriptions, for `kubectl explain`, from the comments on @kubernetes/client-node's models.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { schemaTable } from "#kube/schema/table";

const MODELS = new URL("../node_modules/@kubernetes/client-node/dist/gen/models/", import.meta.url);
const COMMENTED = /\/\*\*\n\s*\* (.*)\n\s*\*\/\n\s*(?:export declare class|'([^']+)')/g;

const capitalized = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);
/** The models respell names such as `default` and `x-kubernetes-list-type`. */
const comparable = (name: string): string => name.toLowerCase().replaceAll(/[^a-z0-9]/g, "");

/** By comparable field name. The type's own is under the empty name. */
function commentsOn(typeId: string): Map<string, string> {
  const [group = "", version = "", name = ""] = typeId.split(".").map(capitalized);
  const file = [group + version + name, version + name]
    .map((model) => new URL(`${model}.d.ts`, MODELS))
    .find((candidate) => existsSync(candidate));
  const matches = file ? [...readFileSync(file, "utf8").matchAll(COMMENTED)] : [];
  return new Map(
    matches.map(([, text = "", field = ""]) => [comparable(field), text.replaceAll(/\\(["'\\])/g, "$1")]),
  );
}

export function generateDescriptions(file: string): void {
  const descriptions: Record<string, string | undefined> = {};
  for (const [id, { fields }] of Object.entries(schemaTable.types)) {
    const comments = commentsOn(id);
    // A field whose type is a model carries that model's comment, which kubectl would print twice.
    if ("apiVersion" in fields && "metadata" in fields) descriptions[id] = comments.get("");
    for (const name in fields) descriptions[`${id}.${name}`] = comments.get(comparable(name));
  }
  const note = "/** By type id, or `ID.FIELD`. It is text so that it is parsed only when asked for. */";
  writeFileSync(
    file,
    `${note}\nexport const DESCRIPTIONS_JSON: string = ${JSON.stringify(JSON.stringify(descriptions))};\n`,
  );
}

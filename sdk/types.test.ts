import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { format, resolveConfig } from "prettier";
import { expect, test } from "vitest";
import { INJECTION_TYPES } from "#faults/injections";
import { FAULT_VERBS, REMEDY_VERBS } from "#faults/verbs";

const filepath = fileURLToPath(new URL("types.d.ts", import.meta.url));
const UNIONS = { FaultVerb: FAULT_VERBS, RemedyVerb: REMEDY_VERBS, InjectedFault: INJECTION_TYPES };

test("the published types name the faults of the table (`make drill-schema` renews them)", async () => {
  let text = readFileSync(filepath, "utf8");
  for (const [name, verbs] of Object.entries(UNIONS)) {
    const declaration = new RegExp(`type ${name} =[^;]*;`);
    expect(text).toMatch(declaration);
    text = text.replace(declaration, `type ${name} = ${verbs.map((verb) => `"${verb}"`).join(" | ")};`);
  }
  const formatted = await format(text, { ...(await resolveConfig(filepath)), filepath });
  await expect(formatted).toMatchFileSnapshot(filepath);
});

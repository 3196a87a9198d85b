import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import protobuf from "protobufjs";
import pbjs from "protobufjs-cli/pbjs.js";

const PBJS_OPTIONS = [
  ...["--target", "static-module", "--wrap", "esm", "--force-number", "--null-semantics"],
  ...["--no-create", "--no-verify", "--no-convert", "--no-delimited", "--no-typeurl", "--no-service"],
];

// Revisions and counts fit a double, and numbers are cheaper than Long objects.
const PLAIN_NUMBERS = `import protobuf from "protobufjs/minimal.js";
protobuf.util.Long = undefined as never;
protobuf.configure();
`;

const changedAtMs = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Writes `generated/NAME.ts` for each `NAME.proto`: its messages, enums and service descriptions. */
export async function generateProto(folder: string): Promise<void> {
  const output = join(folder, "generated");
  mkdirSync(output, { recursive: true });
  writeFileSync(join(output, "plain-numbers.ts"), PLAIN_NUMBERS);

  for (const file of readdirSync(folder).filter((name) => name.endsWith(".proto"))) {
    const name = basename(file, ".proto");
    const source = join(folder, file);
    const inputs = [source, fileURLToPath(import.meta.url)];
    if (inputs.every((input) => changedAtMs(input) < changedAtMs(join(output, `${name}.ts`)))) continue;
    await promisify(pbjs.main)([...PBJS_OPTIONS, "--dts", "--out", join(output, `${name}.pb.js`), source]);
    writeFileSync(join(output, `${name}.ts`), facade(name, protobuf.loadSync(source)));
  }
}

function facade(file: string, root: protobuf.Root): string {
  const namespace = root.nestedArray[0] as protobuf.Namespace;
  const lines = [
    `import "./plain-numbers.ts";`,
    `import { ${namespace.name} as pb } from "./${file}.pb.js";`,
  ];
  for (const item of namespace.nestedArray) {
    const { name } = item;
    if (item instanceof protobuf.Service) {
      lines.push(`export const ${name}Service = {`, ...item.methodsArray.map(describeMethod), "} as const;");
      continue;
    }
    lines.push(`export const ${name} = pb.${name};`, `export type ${name} = pb.${name};`);
    if (item instanceof protobuf.Type) lines.push(`export type ${name}Init = pb.${name}.$Properties;`);
  }
  return `${lines.join("\n")}\n`;
}

function describeMethod(method: protobuf.Method): string {
  const key = method.name.charAt(0).toLowerCase() + method.name.slice(1);
  const path = `/${method.parent?.fullName.slice(1) ?? ""}/${method.name}`;
  const shape = method.requestStream ? "duplex" : method.responseStream ? "stream" : "unary";
  return `  ${key}: { path: "${path}", shape: "${shape}", request: pb.${method.requestType}, response: pb.${method.responseType} },`;
}

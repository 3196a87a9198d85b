// Writes the image of examples/shop as an archive, with no container engine and no download: make example-image
import { readFileSync, writeFileSync } from "node:fs";
import { messageOf } from "#base/errors";
import { nodeImage } from "#external/stand-in-image";

const NAME = "example.com/shop/web:1";
const ARCHIVE = "examples/shop.tar";
const SCRIPT = "/shop/server.mjs";

try {
  const files = new Map([[SCRIPT, readFileSync("examples/shop/server.mjs")]]);
  writeFileSync(ARCHIVE, await nodeImage(NAME, ["node", SCRIPT], files));
  console.log(`Wrote ${NAME} to ${ARCHIVE}.`);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 2;
}

// Distinct values to plant where secrets go, and a search for them in all that a command printed and wrote.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

export const secret = (name, body, metadata = {}) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, ...metadata },
  ...body,
});

/** The names and contents of all that is in the folder. */
export const textsIn = (folder) =>
  readdirSync(folder, { recursive: true }).flatMap((name) =>
    statSync(join(folder, name)).isFile() ? [name, readFileSync(join(folder, name), "utf8")] : [name],
  );

export function markers() {
  const planted = [];
  return {
    mark(place, value = `MARK-${place}-7f3`) {
      planted.push(value);
      return value;
    },
    /** Lists the markers that are found, plain or in base64, each with the text around it. */
    leaksIn: (texts) =>
      planted
        .flatMap((value) => [value, btoa(value).replace(/=+$/, "")])
        .flatMap((value) =>
          texts
            .filter((text) => text.includes(value))
            .map((text) => text.slice(Math.max(0, text.indexOf(value) - 80), text.indexOf(value) + 40)),
        ),
  };
}

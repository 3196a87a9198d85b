import { statSync } from "node:fs";
import { resolve } from "node:path";
import { UserError } from "#base/errors";
import { validate } from "#input/validate";
import type { YamlDocument } from "#input/yaml-file";
import { SECRET_FILES, type ServerSettings } from "#protocol/settings/servers";
import { clusterFile, type ClusterSettings } from "./schema.ts";

function withFullPaths(servers: ServerSettings, base: string): ServerSettings {
  const files = SECRET_FILES.flatMap((key) =>
    servers[key] ? [[key, resolve(base, servers[key])] as const] : [],
  );
  return { ...servers, ...Object.fromEntries(files) };
}

/** Validates a cluster file's document, and makes its paths absolute, starting from the folder `base`. */
export function checkClusterDocument(document: YamlDocument, base: string): ClusterSettings {
  const settings = validate(clusterFile, document);
  const images = settings.images?.map((rule, index) => {
    if (rule.directory === undefined) return rule;
    const directory = resolve(base, rule.directory);
    if (statSync(directory, { throwIfNoEntry: false })?.isDirectory()) return { ...rule, directory };
    const place = document.locate(["images", index, "directory"]);
    throw new UserError(`${place}: images[${index}].directory is ${directory}, which is not a folder`);
  });
  const [store, nats] = [settings.store, settings.nats].map(
    (servers) => servers && withFullPaths(servers, base),
  );
  return { ...settings, store, nats, images };
}

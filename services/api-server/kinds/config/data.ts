// Upstream: pkg/apis/core/validation/validation.go and pkg/apis/core/v1/defaults.go.
import { sum } from "#base/collections";
import { sameJson } from "#kube/meta";
import type { ConfigMap, Secret } from "#kube/types";
import { forbidden, invalid, required, tooLong } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { table, text } from "../printing.ts";
import { formatted, immutable, present, type Errors } from "../validation/fields.ts";
import { configKey } from "../validation/formats.ts";

type Data = Readonly<Record<string, string>>;

const MAX_BYTES = 1024 * 1024;
const IMMUTABLE_DATA = "field is immutable when `immutable` is set";
const REQUIRED_KEYS: ReadonlyMap<string | undefined, readonly string[]> = new Map([
  ["kubernetes.io/tls", ["tls.crt", "tls.key"]],
  ["kubernetes.io/ssh-auth", ["ssh-privatekey"]],
  ["kubernetes.io/dockercfg", [".dockercfg"]],
  ["kubernetes.io/dockerconfigjson", [".dockerconfigjson"]],
]);

const sizeOf = (data: Data = {}, encoding: BufferEncoding): number =>
  sum(Object.values(data), (value) => Buffer.byteLength(value, encoding));

function* checkKeys(path: string, data: Data | undefined): Errors {
  for (const key in data) yield* formatted(`${path}[${key}]`, key, configKey);
}

function* checkImmutable<T extends ConfigMap | Secret>(
  object: T,
  old: T | undefined,
  fields: readonly (keyof T & string)[],
): Errors {
  if (!old?.immutable) return;
  if (!object.immutable) yield forbidden("immutable", IMMUTABLE_DATA);
  for (const field of fields)
    if (!sameJson(object[field], old[field])) yield forbidden(field, IMMUTABLE_DATA);
}

function* checkConfigMap(configMap: ConfigMap, old: ConfigMap | undefined): Errors {
  const { data, binaryData = {} } = configMap;
  yield* checkImmutable(configMap, old, ["data", "binaryData"]);
  yield* checkKeys("data", data);
  for (const key in data) {
    if (Object.hasOwn(binaryData, key))
      yield invalid(`data[${key}]`, key, "duplicate of key present in binaryData");
  }
  yield* checkKeys("binaryData", binaryData);
  if (sizeOf(data, "utf8") + sizeOf(binaryData, "base64") > MAX_BYTES) yield tooLong("[]", MAX_BYTES);
}

function* checkSecret(secret: Secret, old: Secret | undefined): Errors {
  const { data = {}, type, metadata } = secret;
  if (old) yield* immutable("type", type, old.type);
  yield* checkImmutable(secret, old, ["data"]);
  yield* checkKeys("data", data);
  if (sizeOf(data, "base64") > MAX_BYTES) yield tooLong("data", MAX_BYTES);
  const missing = (keys: readonly string[] = []): string[] => keys.filter((key) => data[key] === undefined);
  const credentials = type === "kubernetes.io/basic-auth" ? missing(["username", "password"]) : [];
  for (const key of credentials.length === 2 ? credentials : missing(REQUIRED_KEYS.get(type))) {
    yield required(`data[${key}]`);
  }
  if (type !== "kubernetes.io/service-account-token") return;
  const account = "kubernetes.io/service-account.name";
  yield* present(`metadata.annotations[${account}]`, metadata.annotations?.[account]);
}

export const configMapRules: KindRules<ConfigMap> = {
  validate: (configMap, old) => [...checkConfigMap(configMap, old)],
  columns: table(text("Data", ({ data, binaryData }) => Object.keys({ ...data, ...binaryData }).length)),
};

export const secretRules: KindRules<Secret> = {
  setDefaults(secret) {
    secret.type ||= "Opaque";
    const encoded = Object.entries(secret.stringData ?? {}).map(
      ([key, value]) => [key, Buffer.from(value).toString("base64")] as const,
    );
    if (encoded.length > 0) secret.data = { ...secret.data, ...Object.fromEntries(encoded) };
    delete secret.stringData;
  },
  validate: (secret, old) => [...checkSecret(secret, old)],
  selectableFields: { type: ({ type = "" }) => type },
  columns: table(
    text("Type", ({ type = "" }) => type),
    text("Data", ({ data = {} }) => Object.keys(data).length),
  ),
};

// Runs objects through decoding, their kind's rules and the admission plugins, as a write does, without a server.
import { seededRandom } from "#base/random";
import { Moment } from "#base/time";
import { ApiError } from "#kube/api-error";
import { schemaTable } from "#kube/schema/table";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { AdmissionChain } from "../admission/chain.ts";
import { defaultAdmissionPlugins } from "../admission/plugins/index.ts";
import { celEngine } from "../cel/engine.ts";
import { decode } from "../codec/decode.ts";
import { structOfKind } from "../codec/struct.ts";
import { rulesFor } from "./index.ts";
import { warningsFor } from "./no-effect.ts";
import { validateObjectMeta } from "./object-meta.ts";

const NOW = new Moment(Date.parse("2026-01-01T01:00:00Z"));
/** The plugins without the cache, the clock and the log, which only quota and auditing use. */
const admission = new AdmissionChain(defaultAdmissionPlugins(undefined, {}));
const random = seededRandom(1);

function typeOf(kind) {
  const { group, version, plural, namespaced } = schemaTable.resources.find((entry) => entry.kind === kind);
  const apiVersion = group ? `${group}/${version}` : version;
  const id = group ? `${plural}.${group}` : plural;
  return { id, apiVersion, kind, namespaced, rules: rulesFor(id) };
}

export const rulesOf = (kind) => typeOf(kind).rules;

/** Runs one write. `stored` is the rest of the cluster, and `claimed` holds the claims of other writes in flight. */
export function write(
  input,
  {
    old = undefined,
    subresource = "",
    stored = [],
    claimed = new Set(),
    capabilities = capabilitiesOf({ isolation: "namespaces", netfilter: {} }),
  } = {},
) {
  const resource = typeOf(input.kind);
  const { apiVersion, namespaced, rules } = resource;
  const metadata = {
    name: "web",
    namespace: namespaced ? "cases" : undefined,
    uid: "uid-1",
    creationTimestamp: "2026-01-01T00:00:00Z",
    ...input.metadata,
  };
  const { object } = decode(structOfKind(apiVersion, input.kind), { ...input, apiVersion, metadata });
  const list = ({ kind }) => stored.filter((other) => other.kind === kind);
  const context = {
    now: NOW,
    random,
    capabilities,
    subresource,
    list,
    loadCel: () => celEngine,
    get: (resource, _namespace, name) => list(resource).find((other) => other.metadata.name === name),
    // Every namespace exists.
    getAndGuard: (_resource, name) => ({ metadata: { name } }),
    anyHas: (resource, keysOf, key) => list(resource).some((other) => keysOf(other).includes(key)),
    claim: (name) => claimed.size < claimed.add(name).size,
  };
  const { name, namespace = "" } = metadata;
  const operation = old ? "UPDATE" : "CREATE";
  const attributes = { operation, resource, subresource, namespace, name, object, oldObject: old, context };
  const describe = ({ field, message }) => `${field}: ${message}`;
  try {
    rules.setDefaults?.(object);
    // No default plugin waits, so each phase has finished when it returns.
    void admission.mutate(attributes);
    rules.prepare?.(object, old, context);
    const errors = [
      ...validateObjectMeta(object, old, { namespaced, validateName: rules.validateName }),
      ...(rules.validate?.(object, old, context) ?? []),
    ].map(describe);
    if (errors.length > 0) return { object, errors, warnings: [] };
    void admission.validate(attributes);
    return { object, errors, warnings: warningsFor(rules, object, context) };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return { object, errors: error.details?.causes?.map(describe) ?? [error.message], warnings: [] };
  }
}

export function accepted(input, options = {}) {
  const { object, errors } = write(input, options);
  if (errors.length > 0) throw new Error(errors.join("\n"));
  return object;
}

export const podWith = (spec = {}, container = {}) => ({
  kind: "Pod",
  spec: { containers: [{ name: "app", image: "app:1", ...container }], ...spec },
});

export const rowOf = (object) =>
  Object.fromEntries(rulesOf(object.kind).columns.map(({ name, cell }) => [name, cell(object, NOW)]));

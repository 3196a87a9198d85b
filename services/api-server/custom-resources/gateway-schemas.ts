// The schemas of Gateway API's kinds. They hold the fields of its standard and experimental channels; a part that
// nothing here acts on is stored as it is written.
// Upstream: apis/v1 in kubernetes-sigs/gateway-api.
import { GATEWAY_GROUP } from "#kube/gateway";
import type { OpenSchema } from "../codec/open-schema.ts";
import { listOf, oneOf, record, TEXT } from "./schema-parts.ts";

const orElse = (schema: OpenSchema, value: unknown): OpenSchema => ({ ...schema, default: value });
const upTo = (maxItems: number, items: OpenSchema): OpenSchema => ({ ...listOf(items), maxItems });
const matching = (pattern: string, maxLength: number): OpenSchema => ({ ...TEXT, pattern, maxLength });
const integer = (minimum: number, maximum: number): OpenSchema => ({ type: "integer", minimum, maximum });
const keyedBy = (key: string, list: OpenSchema): OpenSchema => ({
  ...list,
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": [key],
});

const UNCHECKED: OpenSchema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
const NAME: OpenSchema = { ...TEXT, minLength: 1, maxLength: 253 };
const PORT = integer(1, 65_535);
const DOMAIN = String.raw`[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*`;
const EXACT_HOSTNAME = matching(`^${DOMAIN}$`, 253);
const HOSTNAME = matching(String.raw`^(\*\.)?${DOMAIN}$`, 253);
const DURATION = matching("^([0-9]{1,5}(h|m|s|ms)){1,4}$", 28);
const HEADER_NAME = matching("^[A-Za-z0-9!#$%&'*+\\-.^_\\x60|~]+$", 256);
const HEADER_VALUE: OpenSchema = { ...TEXT, minLength: 1, maxLength: 4096 };

const reference = (group: string, kind: string, more: Record<string, OpenSchema> = {}): OpenSchema =>
  record(
    { group: orElse(TEXT, group), kind: orElse(NAME, kind), namespace: NAME, name: NAME, ...more },
    "name",
  );

const CONDITIONS = keyedBy(
  "type",
  listOf(
    record(
      {
        type: TEXT,
        status: oneOf("True", "False", "Unknown"),
        reason: TEXT,
        message: TEXT,
        lastTransitionTime: TEXT,
        observedGeneration: { type: "integer" },
      },
      "type",
      "status",
      "reason",
      "message",
      "lastTransitionTime",
    ),
  ),
);

const pending = (...types: string[]): object => ({
  conditions: types.map((type) => ({
    type,
    status: "Unknown",
    reason: "Pending",
    message: "Waiting for controller",
    lastTransitionTime: "1970-01-01T00:00:00Z",
  })),
});

const GATEWAY_CLASS = record(
  {
    spec: record(
      {
        controllerName: matching(`^${DOMAIN}/.+$`, 253),
        description: { ...TEXT, maxLength: 64 },
        parametersRef: UNCHECKED,
      },
      "controllerName",
    ),
    status: orElse(
      record({ conditions: CONDITIONS, supportedFeatures: listOf(UNCHECKED) }),
      pending("Accepted"),
    ),
  },
  "spec",
);

const ROUTE_KINDS = upTo(8, record({ group: orElse(TEXT, GATEWAY_GROUP), kind: NAME }, "kind"));
const ADDRESSES = upTo(16, record({ type: orElse(TEXT, "IPAddress"), value: TEXT }));
const SAME_NAMESPACE = { from: "Same" };

const SELECTOR = record({
  matchLabels: { type: "object", additionalProperties: TEXT },
  matchExpressions: listOf(record({ key: TEXT, operator: TEXT, values: listOf(TEXT) }, "key", "operator")),
});

const LISTENER = record(
  {
    name: EXACT_HOSTNAME,
    hostname: HOSTNAME,
    port: PORT,
    protocol: NAME,
    tls: record({
      mode: orElse(oneOf("Terminate", "Passthrough"), "Terminate"),
      certificateRefs: upTo(64, reference("", "Secret")),
      options: UNCHECKED,
      frontendValidation: UNCHECKED,
    }),
    allowedRoutes: orElse(
      record({
        namespaces: orElse(
          record({ from: orElse(oneOf("All", "Selector", "Same"), "Same"), selector: SELECTOR }),
          SAME_NAMESPACE,
        ),
        kinds: ROUTE_KINDS,
      }),
      { namespaces: SAME_NAMESPACE },
    ),
  },
  "name",
  "port",
  "protocol",
);

const LISTENER_STATUS = record(
  { name: TEXT, attachedRoutes: { type: "integer" }, supportedKinds: ROUTE_KINDS, conditions: CONDITIONS },
  "name",
  "attachedRoutes",
  "conditions",
);

const GATEWAY = record(
  {
    spec: record(
      {
        gatewayClassName: NAME,
        listeners: keyedBy("name", { ...upTo(64, LISTENER), minItems: 1 }),
        addresses: ADDRESSES,
        infrastructure: UNCHECKED,
        allowedListeners: UNCHECKED,
        tls: UNCHECKED,
        backendTLS: UNCHECKED,
        defaultScope: TEXT,
      },
      "gatewayClassName",
      "listeners",
    ),
    status: orElse(
      record({
        addresses: ADDRESSES,
        conditions: CONDITIONS,
        listeners: keyedBy("name", listOf(LISTENER_STATUS)),
        attachedListenerSets: { type: "integer" },
      }),
      pending("Accepted", "Programmed"),
    ),
  },
  "spec",
);

const namedValues = (more: Record<string, OpenSchema> = {}): OpenSchema =>
  keyedBy("name", upTo(16, record({ name: HEADER_NAME, value: HEADER_VALUE, ...more }, "name", "value")));

const HEADER_CHANGES = record({ set: namedValues(), add: namedValues(), remove: upTo(16, TEXT) });
const PATH_CHANGE = record(
  { type: oneOf("ReplaceFullPath", "ReplacePrefixMatch"), replaceFullPath: TEXT, replacePrefixMatch: TEXT },
  "type",
);

const FILTERS = upTo(
  16,
  record(
    {
      type: oneOf(
        "RequestHeaderModifier",
        "ResponseHeaderModifier",
        "RequestMirror",
        "RequestRedirect",
        "URLRewrite",
        "ExtensionRef",
        "CORS",
        "ExternalAuth",
      ),
      requestHeaderModifier: HEADER_CHANGES,
      responseHeaderModifier: HEADER_CHANGES,
      requestRedirect: record({
        scheme: oneOf("http", "https"),
        hostname: EXACT_HOSTNAME,
        path: PATH_CHANGE,
        port: PORT,
        statusCode: { type: "integer", enum: [301, 302, 303, 307, 308], default: 302 },
      }),
      urlRewrite: record({ hostname: EXACT_HOSTNAME, path: PATH_CHANGE }),
      requestMirror: UNCHECKED,
      extensionRef: UNCHECKED,
      cors: UNCHECKED,
      externalAuth: UNCHECKED,
    },
    "type",
  ),
);

const ANY_PATH = { type: "PathPrefix", value: "/" };
const VALUE_MATCHES = namedValues({ type: orElse(oneOf("Exact", "RegularExpression"), "Exact") });

const MATCH = record({
  path: orElse(
    record({
      type: orElse(oneOf("Exact", "PathPrefix", "RegularExpression"), ANY_PATH.type),
      value: orElse({ ...TEXT, maxLength: 1024 }, ANY_PATH.value),
    }),
    ANY_PATH,
  ),
  headers: VALUE_MATCHES,
  queryParams: VALUE_MATCHES,
  method: oneOf("GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"),
});

const RULE = record({
  name: NAME,
  matches: orElse(upTo(64, MATCH), [{ path: ANY_PATH }]),
  filters: FILTERS,
  backendRefs: upTo(
    16,
    reference("", "Service", { port: PORT, weight: orElse(integer(0, 1_000_000), 1), filters: FILTERS }),
  ),
  timeouts: record({ request: DURATION, backendRequest: DURATION }),
  retry: record({ attempts: { type: "integer" }, backoff: DURATION, codes: listOf(integer(400, 599)) }),
  sessionPersistence: UNCHECKED,
});

const PARENT = reference(GATEWAY_GROUP, "Gateway", { sectionName: EXACT_HOSTNAME, port: PORT });
const PARENT_STATUS = record(
  { parentRef: PARENT, controllerName: NAME, conditions: CONDITIONS },
  "parentRef",
  "controllerName",
  "conditions",
);

const HTTP_ROUTE = record(
  {
    spec: record({
      parentRefs: upTo(32, PARENT),
      useDefaultGateways: TEXT,
      hostnames: upTo(16, HOSTNAME),
      rules: orElse(upTo(16, RULE), [{ matches: [{ path: ANY_PATH }] }]),
    }),
    status: record({ parents: upTo(32, PARENT_STATUS) }, "parents"),
  },
  "spec",
);

const REFERENCE_GRANT = record(
  {
    spec: record(
      {
        from: upTo(16, record({ group: TEXT, kind: NAME, namespace: NAME }, "group", "kind", "namespace")),
        to: upTo(16, record({ group: TEXT, kind: NAME, name: NAME }, "group", "kind")),
      },
      "from",
      "to",
    ),
  },
  "spec",
);

export const GATEWAY_SCHEMAS: Readonly<Record<string, OpenSchema>> = {
  GatewayClass: GATEWAY_CLASS,
  Gateway: GATEWAY,
  HTTPRoute: HTTP_ROUTE,
  ReferenceGrant: REFERENCE_GRANT,
};

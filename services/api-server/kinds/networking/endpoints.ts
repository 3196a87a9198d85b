// Upstream: pkg/apis/core/validation/validation.go and pkg/apis/discovery/validation/validation.go.
import { isIP } from "node:net";
import { sameJson } from "#kube/meta";
import type { Endpoints, EndpointSlice } from "#kube/types";
import { duplicate, required, tooMany } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { abridged, NONE, table, text, UNSET } from "../printing.ts";
import {
  each,
  formatted,
  immutable,
  oneOf,
  portNumber,
  present,
  PROTOCOLS,
  requiredOneOf,
  type Errors,
} from "../validation/fields.ts";
import { dnsLabel, dnsSubdomain, ipAddress, type Format } from "../validation/formats.ts";

const MAX_ENDPOINTS_PER_SLICE = 1000;
const SHOWN = 3;

/** The format of an address that another machine could reach. */
const routableAddress: Format = (ip) => {
  if (ip === "0.0.0.0" || ip === "::") return [`may not be unspecified (${ip})`];
  if (!isIP(ip)) return ipAddress(ip);
  if (ip.startsWith("127.") || ip === "::1")
    return ["may not be in the loopback range (127.0.0.0/8, ::1/128)"];
  return /^(169\.254\.|fe[89ab].:)/i.test(ip)
    ? ["may not be in the link-local range (169.254.0.0/16, fe80::/10)"]
    : [];
};

const checkEndpoints = ({ subsets }: Endpoints): Errors =>
  each("subsets", subsets, function* (path, subset) {
    if (!subset.addresses?.length && !subset.notReadyAddresses?.length) {
      yield required(path, "must specify `addresses` or `notReadyAddresses`");
    }
    for (const list of ["addresses", "notReadyAddresses"] as const) {
      yield* each(`${path}.${list}`, subset[list], (at, { ip = "" }) =>
        formatted(`${at}.ip`, ip, routableAddress),
      );
    }
    yield* each(`${path}.ports`, subset.ports, function* (at, { name, port, protocol }) {
      if (subset.ports?.length !== 1) yield* present(`${at}.name`, name);
      yield* formatted(`${at}.name`, name, dnsLabel);
      yield* portNumber(`${at}.port`, port);
      yield* oneOf(`${at}.protocol`, protocol, PROTOCOLS);
    });
  });

function targetsText({ subsets = [] }: Endpoints): string {
  const targets = subsets.flatMap(({ addresses = [], ports }) =>
    ports?.length
      ? ports.flatMap(({ port }) => addresses.map(({ ip }) => `${ip}:${port}`))
      : addresses.map(({ ip }) => ip),
  );
  return subsets.length > 0 ? abridged(targets, SHOWN) : NONE;
}

export const endpointsRules: KindRules<Endpoints> = {
  allowsCreateOnUpdate: true,
  setDefaults({ subsets = [] }) {
    for (const port of subsets.flatMap(({ ports = [] }) => ports)) port.protocol ||= "TCP";
  },
  validate: (endpoints) => [...checkEndpoints(endpoints)],
  deprecation: "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice",
  columns: table(text("Endpoints", targetsText)),
};

function* checkSlice(
  { addressType, endpoints, ports }: EndpointSlice,
  old: EndpointSlice | undefined,
): Errors {
  yield* requiredOneOf("addressType", addressType, ["FQDN", "IPv4", "IPv6"]);
  if (old) yield* immutable("addressType", addressType, old.addressType);
  if (endpoints?.length > MAX_ENDPOINTS_PER_SLICE)
    yield tooMany("endpoints", endpoints.length, MAX_ENDPOINTS_PER_SLICE);
  yield* each("endpoints", endpoints, function* (path, { addresses, hostname }) {
    if (!addresses?.length) yield required(`${path}.addresses`, "must contain at least 1 address");
    const format = addressType === "FQDN" ? dnsSubdomain : routableAddress;
    yield* each(`${path}.addresses`, addresses, (at, address) => formatted(at, address, format));
    yield* formatted(`${path}.hostname`, hostname, dnsLabel);
  });
  const names = new Set();
  yield* each("ports", ports, function* (at, { name, protocol }) {
    yield* formatted(`${at}.name`, name || undefined, dnsLabel);
    if (names.has(name)) yield duplicate(`${at}.name`, name);
    names.add(name);
    yield* oneOf(`${at}.protocol`, protocol, PROTOCOLS);
  });
}

export const endpointSliceRules: KindRules<EndpointSlice> = {
  setDefaults({ ports }) {
    for (const port of ports ?? []) {
      port.name ??= "";
      port.protocol ??= "TCP";
    }
  },
  validate: (slice, old) => [...checkSlice(slice, old)],
  changesGeneration: (slice, old) =>
    !sameJson({ ...slice, metadata: slice.metadata.labels }, { ...old, metadata: old.metadata.labels }),
  columns: table(
    text("AddressType", ({ addressType }) => addressType),
    text(
      "Ports",
      ({ ports }) =>
        abridged(
          (ports ?? []).map(({ port, name }) => String(port ?? (name || "*"))),
          SHOWN,
        ) || UNSET,
    ),
    text(
      "Endpoints",
      ({ endpoints }) =>
        abridged(
          (endpoints ?? []).flatMap(({ addresses }) => addresses),
          SHOWN,
        ) || UNSET,
    ),
  ),
};

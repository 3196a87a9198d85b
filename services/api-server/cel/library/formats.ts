// Upstream: staging/src/k8s.io/apiserver/pkg/cel/library/format.go.
import { STRING_FORMATS } from "../../kinds/apiextensions/string-formats.ts";
import {
  dns1035Label,
  dnsLabel,
  dnsSubdomain,
  labelValue,
  namedLike,
  qualifiedName,
  type Format,
} from "../../kinds/validation/formats.ts";
import { func, LIST, method, OpaqueType, STRING } from "../overloads.ts";
import { OPTIONAL } from "./optionals.ts";

const FORMAT = new OpaqueType<Format>("kubernetes.NamedFormat");

const prefixOf =
  (format: Format): Format =>
  (text) =>
    namedLike(format)(text, true);

const schemaFormat =
  (name: string, problem: string): Format =>
  (text) =>
    STRING_FORMATS.get(name)?.(text) ? [] : [problem];

const FORMATS = new Map<string, Format>([
  ["dns1123Label", dnsLabel],
  ["dns1123Subdomain", dnsSubdomain],
  ["dns1035Label", dns1035Label],
  ["qualifiedName", qualifiedName],
  ["dns1123LabelPrefix", prefixOf(dnsLabel)],
  ["dns1123SubdomainPrefix", prefixOf(dnsSubdomain)],
  ["dns1035LabelPrefix", prefixOf(dns1035Label)],
  ["labelValue", labelValue],
  ["uri", schemaFormat("uri", "invalid URI")],
  ["uuid", schemaFormat("uuid", "does not match the UUID format")],
  ["byte", schemaFormat("byte", "invalid base64")],
  ["date", schemaFormat("date", "invalid date")],
  ["datetime", schemaFormat("datetime", "invalid datetime")],
]);

export const FORMAT_FUNCTIONS = [
  ...[...FORMATS].map(([name, format]) => func(`format.${name}`, [], FORMAT, () => format)),
  func("format.named", [STRING], OPTIONAL, (name) => {
    const format = FORMATS.get(name);
    return format && FORMAT.wrap(format);
  }),
  method("validate", [FORMAT, STRING], OPTIONAL, (format, text) => {
    const problems = format(text);
    return problems.length > 0 ? LIST.wrap(problems) : undefined;
  }),
];

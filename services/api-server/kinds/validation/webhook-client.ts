// Validates how an admission or conversion webhook is reached.
// Upstream: staging/src/k8s.io/apiserver/pkg/util/webhook/validation.go.
import type {
  AdmissionregistrationV1ServiceReference,
  AdmissionregistrationV1WebhookClientConfig,
} from "#kube/types";
import { invalid, required } from "../../errors/field-errors.ts";
import { present, type Errors } from "./fields.ts";
import { dns1035Label, dnsSubdomain, MAX_PORT, outOfRange } from "./formats.ts";

export const REVIEW_VERSIONS = ["v1", "v1beta1"];

const URL_FORM = "; desired format: https://host[/path]";
const URL_PARTS =
  /^(?:([a-z][a-z\d+.-]*):)?(?:\/\/(?:([^/?#]*)@)?([^/?#]*))?[^?#]*(?:\?([^#]*))?(?:#(.*))?$/is;

function* checkUrl(path: string, url: string): Errors {
  const [, scheme = "", user, host = "", query, fragment] = URL_PARTS.exec(url) ?? [];
  if (scheme.toLowerCase() !== "https")
    yield invalid(path, scheme, `'https' is the only allowed URL scheme${URL_FORM}`);
  if (!host) yield invalid(path, host, `host must be specified${URL_FORM}`);
  else if (!URL.canParse(url)) yield required(path, `url must be a valid URL${URL_FORM}`);
  if (user !== undefined) yield invalid(path, user, "user information is not permitted in the URL");
  if (fragment) yield invalid(path, fragment, "fragments are not permitted in the URL");
  if (query) yield invalid(path, query, "query parameters are not permitted in the URL");
}

export function* checkServicePort(path: string, port = 0): Errors {
  if (port < 1 || port > MAX_PORT) yield invalid(path, port, `port is not valid: ${outOfRange(1, MAX_PORT)}`);
}

function* checkService(path: string, service: AdmissionregistrationV1ServiceReference): Errors {
  const { name, namespace, port, path: urlPath = "" } = service;
  yield* present(`${path}.name`, name);
  yield* present(`${path}.namespace`, namespace);
  yield* checkServicePort(`${path}.port`, port);
  if (urlPath === "" || urlPath === "/") return;
  const refuse = (why: string): Errors => [invalid(`${path}.path`, urlPath, why)];
  if (urlPath === "//") {
    yield* refuse("segment[0] may not be empty");
    return;
  }
  if (!urlPath.startsWith("/")) yield* refuse("must start with a '/'");
  for (const [index, segment] of urlPath.slice(1).replace(/\/$/, "").split("/").entries()) {
    if (!segment) yield* refuse(`segment[${index}] may not be empty`);
    else for (const problem of dnsSubdomain(segment)) yield* refuse(`segment[${index}]: ${problem}`);
  }
}

export function checkClientConfig(
  path: string,
  { url, service }: AdmissionregistrationV1WebhookClientConfig = {},
): Errors {
  if (url !== undefined && !service) return checkUrl(`${path}.url`, url);
  if (url === undefined && service) return checkService(`${path}.service`, service);
  return [required(path, "exactly one of url or service is required")];
}

/** `ifMissing` is the detail of the error for an empty list. */
export function* checkReviewVersions(
  path: string,
  versions: readonly string[] = [],
  ifMissing: string,
): Errors {
  if (versions.length === 0) {
    yield required(path, ifMissing);
    return;
  }
  for (const [index, version] of versions.entries()) {
    const problems = versions.indexOf(version) < index ? ["duplicate version"] : dns1035Label(version);
    for (const problem of problems) yield invalid(`${path}[${index}]`, version, problem);
  }
  if (versions.some((version) => REVIEW_VERSIONS.includes(version))) return;
  yield invalid(path, versions, `must include at least one of ${REVIEW_VERSIONS.join(", ")}`);
}

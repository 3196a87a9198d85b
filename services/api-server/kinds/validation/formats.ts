// Formats of text. Each returns what is wrong with a text, in Kubernetes' words.
// Upstream: staging/src/k8s.io/apimachinery/pkg/util/validation/validation.go.
import { isIP } from "node:net";

export type Format = (text: string) => readonly string[];

const DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const QUALIFIED = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";
const ALPHANUMERIC_ENDS = "must start and end with an alphanumeric character";
export const MAX_PORT = 65535;

export const tooManyCharacters = (max: number): string => `must be no more than ${max} characters`;
export const outOfRange = (min: number, max: number): string =>
  `must be between ${min} and ${max}, inclusive`;

function matching(maxLength: number, source: string, rule: string, ...examples: string[]): Format {
  const pattern = new RegExp(`^(?:${source})$`);
  const shown = examples.map((example) => `'${example}', `).join(" or ");
  const mismatch = `${rule} (e.g. ${shown}regex used for validation is '${source}')`;
  return (text) => {
    const problems = text.length > maxLength ? [tooManyCharacters(maxLength)] : [];
    return pattern.test(text) ? problems : [...problems, mismatch];
  };
}

export const dnsSubdomain = matching(
  253,
  `${DNS_LABEL}(\\.${DNS_LABEL})*`,
  `a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and ${ALPHANUMERIC_ENDS}`,
  "example.com",
);

const SEARCH_LABEL = "_?[a-z0-9]([-_a-z0-9]*[a-z0-9])?";
const plainSearchDomain = matching(
  253,
  `${SEARCH_LABEL}(\\.${SEARCH_LABEL})*`,
  `a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '_', '-' or '.', and ${ALPHANUMERIC_ENDS}`,
  "example.com",
);

export const searchDomain: Format = (text) =>
  text === "." ? [] : plainSearchDomain(text.replace(/\.$/, ""));

const plainDnsLabel = matching(
  63,
  DNS_LABEL,
  `a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and ${ALPHANUMERIC_ENDS}`,
  "my-name",
  "123-abc",
);

export const dnsLabel: Format = (text) =>
  text.includes(".") && dnsSubdomain(text).length === 0
    ? [...plainDnsLabel(text).slice(0, -1), "must not contain dots"]
    : plainDnsLabel(text);

export const dns1035Label = matching(
  63,
  "[a-z]([-a-z0-9]*[a-z0-9])?",
  "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic character, and end with an alphanumeric character",
  "my-name",
  "abc-123",
);

export const labelValue = matching(
  63,
  `(${QUALIFIED})?`,
  `a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and ${ALPHANUMERIC_ENDS}`,
  "MyValue",
  "my_value",
  "12345",
);

const namePart = matching(
  63,
  QUALIFIED,
  `must consist of alphanumeric characters, '-', '_' or '.', and ${ALPHANUMERIC_ENDS}`,
  "MyName",
  "my.name",
  "123-abc",
);

/** The format of a label key and the like: `name` or `example.com/name`. */
export const qualifiedName: Format = (text) => {
  const parts = text.split("/");
  if (parts.length > 2) {
    const rule = namePart("/").join("");
    return [
      `a qualified name ${rule} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')`,
    ];
  }
  const name = parts.pop() ?? "";
  const ofPrefix = parts.flatMap((prefix) => (prefix ? dnsSubdomain(prefix) : ["must be non-empty"]));
  const ofName = [...(name ? [] : ["must be non-empty"]), ...namePart(name)];
  return [...ofPrefix.map((rule) => `prefix part ${rule}`), ...ofName.map((rule) => `name part ${rule}`)];
};

const configKeyCharacters = matching(
  253,
  "[-._a-zA-Z0-9]+",
  "a valid config key must consist of alphanumeric characters, '-', '_' or '.'",
  "key.name",
  "KEY_NAME",
  "key-name",
);

export const configKey: Format = (text) => {
  if (text === "." || text === "..") return [`must not be '${text}'`];
  return [...configKeyCharacters(text), ...(text.startsWith("..") ? ["must not start with '..'"] : [])];
};

export const headerName = matching(
  Infinity,
  "[-A-Za-z0-9]+",
  "a valid HTTP header must consist of alphanumeric characters or '-'",
  "X-Header-Name",
);

export const percent = matching(
  Infinity,
  "[0-9]+%",
  "a valid percent string must be a numeric string followed by an ending '%'",
  "1%",
  "93%",
);

export const variableName: Format = (text) =>
  /^[ -<>-~]+$/.test(text)
    ? []
    : ["a valid environment variable name must consist only of printable ASCII characters other than '='"];

export const portName: Format = (text) =>
  [
    text.length > 15 && tooManyCharacters(15),
    !/^[-a-z0-9]+$/.test(text) && "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)",
    !/[a-z]/.test(text) && "must contain at least one letter (a-z)",
    text.includes("--") && "must not contain consecutive hyphens",
    /^-|-$/.test(text) && "must not begin or end with a hyphen",
  ].filter((problem) => problem !== false);

export const ipAddress: Format = (text) =>
  isIP(text) ? [] : ["must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)"];

export const cidr: Format = (text) => {
  const [, address = "", length] = /^(.*)\/(\d{1,3})$/.exec(text) ?? [];
  const family = isIP(address);
  return family && Number(length) <= (family === 4 ? 32 : 128)
    ? []
    : ["must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)"];
};

/** Validates the loosest kind of name: anything that fits in one segment of a URL. */
export function pathSegmentName(name: string, isPrefix: boolean): readonly string[] {
  if (!isPrefix && (name === "." || name === "..")) return [`may not be '${name}'`];
  return ["/", "%"].filter((mark) => name.includes(mark)).map((mark) => `may not contain '${mark}'`);
}

/** Makes a `validateName`. A prefix may end in a dash, since more will follow. */
export const namedLike =
  (format: Format) =>
  (name: string, isPrefix: boolean): readonly string[] =>
    format(isPrefix && name.length > 1 && name.endsWith("-") ? `${name.slice(0, -1)}a` : name);

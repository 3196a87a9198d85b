// Upstream: staging/src/k8s.io/apiserver/pkg/cel/library/urls.go.
import { celMap } from "@bufbuild/cel";
import { groupBy } from "#base/collections";
import { sameJson } from "#kube/meta";
import { ANY, BOOL, func, method, OpaqueType, STRING, succeeds } from "../overloads.ts";

type Url = Readonly<Record<"scheme" | "host" | "path" | "query", string>>;

const URL_TYPE = new OpaqueType<Url>("kubernetes.URL", { equals: sameJson });

/** JavaScript's URL would not do: it drops a default port, adds a path, and refuses a bare path. */
const PARTS = /^(?:([a-z][a-z\d+.-]*):(?:\/\/(?:[^/?#]*@)?([^/?#]*))?)?([^?#]*)(?:\?([^#]*))?/i;
const HOST = /^(\[[^\]]*\]|[^\s[\]\\^`{|}]*?)(?::(\d*))?$/;

/** Parses an absolute URL or an absolute path, as Go's `url.ParseRequestURI` does. */
function parseUrl(text: string): Url {
  const [, scheme = "", host = "", path = "", query = ""] = PARTS.exec(text) ?? [];
  const hostname = HOST.exec(host)?.[1];
  const hasBadHost = hostname === undefined || /^[^[].*:\D/.test(host);
  const isMalformed = /\p{Cc}/u.test(text) || /%(?![\da-f]{2})/i.test(path) || hasBadHost;
  if (isMalformed || (!scheme && !path.startsWith("/"))) {
    throw new Error(
      `URL parse error during conversion from string: parse ${JSON.stringify(text)}: invalid URI for request`,
    );
  }
  return { scheme: scheme.toLowerCase(), host, path: path.startsWith("/") ? path : "", query };
}

export const URL_FUNCTIONS = [
  func("url", [STRING], URL_TYPE, parseUrl),
  func("isURL", [STRING], BOOL, (text) => succeeds(() => parseUrl(text))),
  method("getScheme", [URL_TYPE], STRING, ({ scheme }) => scheme),
  method("getHost", [URL_TYPE], STRING, ({ host }) => host),
  method(
    "getHostname",
    [URL_TYPE],
    STRING,
    ({ host }) => HOST.exec(host)?.[1]?.replace(/^\[(.*)\]$/, "$1") ?? "",
  ),
  method("getPort", [URL_TYPE], STRING, ({ host }) => HOST.exec(host)?.[2] ?? ""),
  method("getEscapedPath", [URL_TYPE], STRING, ({ path }) => encodeURI(path).replaceAll("%25", "%")),
  method("getQuery", [URL_TYPE], ANY, ({ query }) => {
    const byName = groupBy([...new URLSearchParams(query)], ([name]) => name);
    return celMap(new Map([...byName].map(([name, pairs]) => [name, pairs.map(([, value]) => value)])));
  }),
];

// Chooses a request that reaches an Ingress, a Gateway or an HTTPRoute, for load whose target leaves parts out.
import { UserError } from "#base/errors";
import { someOf } from "#base/words";
import type { EntryQuery } from "#protocol/messages/ingress";
import { rulesOf, type Routing, type ServedRule } from "./routing.ts";
import { matchesHost, requestHeadOf, ruleFor, type Backend, type PathPattern, type Rule } from "./rules.ts";

/** The host of a request for a rule that names none. */
const ANY_HOST = "localhost";

export interface SampleRequest extends ServedRule {
  readonly host: string;
  readonly path: string;
}

/** A path that a pattern is likely to match. For a regular expression, that is its literal start. */
export const samplePathOf = ({ type, value }: PathPattern): string =>
  type === "regex" ? (/^\^?(\/[\w/~%-]*)/.exec(value)?.[1] ?? "/") : value;

/** Whether the controller answers some or all of a rule's requests with a redirect, so that they reach no pod. */
export const redirects = ({ frontend, rule }: ServedRule): boolean =>
  (rule.requiresTls === true && !frontend.isTls) ||
  [rule, ...rule.backends.filter(({ weight }) => weight > 0)].some(({ filters }) =>
    filters?.some(({ requestRedirect }) => requestRedirect),
  );

export const mainBackendOf = ({ backends }: Rule): Backend | undefined =>
  backends.filter(({ weight }) => weight > 0).sort((a, b) => b.weight - a.weight)[0];

/** The requests that fit the query and reach one of its object's rules, the most useful first. */
export function sampleRequests(routing: Routing, query: EntryQuery): SampleRequest[] {
  const { kind, namespace, name, port, method = "GET" } = query;
  const headers = Object.fromEntries(
    Object.entries(query.headers ?? {}).map(([header, value]) => [header.toLowerCase(), value]),
  );
  const own = rulesOf(routing, { kind, metadata: { namespace, name } });
  const samples = own.flatMap(({ frontend, rule }): SampleRequest[] => {
    const host = query.host ?? rule.host?.name.replace("*", "load") ?? ANY_HOST;
    const path = query.path ?? samplePathOf(rule.path);
    const isReached =
      (port ?? frontend.port) === frontend.port &&
      ruleFor(frontend, requestHeadOf(host, path, method, headers)) === rule;
    return isReached ? [{ frontend, rule, host, path }] : [];
  });
  const isCertified = ({ frontend, host }: SampleRequest): boolean =>
    frontend.certificates.some(
      ({ hosts }) => hosts.length === 0 || hosts.some((each) => matchesHost(each, host)),
    );
  // A redirect tries no pod. A given path is meant for the rule that names most of it. With none given, the shortest
  // is the likeliest to be the app's front page.
  const rank = (sample: SampleRequest): number[] => [
    Number(redirects(sample)),
    Number(sample.rule.isDefault === true),
    query.path === undefined ? sample.path.length : -samplePathOf(sample.rule.path).length,
    Number(sample.frontend.isTls !== isCertified(sample)),
  ];
  return samples.sort((a, b) => rank(a).reduce((order, each, at) => order || each - (rank(b)[at] ?? 0), 0));
}

/** Like `sampleRequests`, but gives the best one, and throws a UserError that lists the rules if there is none. */
export function requireSample(routing: Routing, query: EntryQuery): SampleRequest {
  const [best] = sampleRequests(routing, query);
  if (best) return best;
  const { kind, namespace, name, host, port, path } = query;
  const target = `${kind.toLowerCase()}/${name}`;
  const places = rulesOf(routing, { kind, metadata: { namespace, name } }).map(
    ({ frontend, rule }) =>
      `${rule.host?.name ?? "*"}:${frontend.port}${rule.path.value}` +
      (rule.method || rule.headers?.length || rule.query?.length
        ? " (for some methods, headers or queries)"
        : ""),
  );
  if (places.length === 0) throw new UserError(`${target} routes nothing; ask \`kubedrill why ${target}\``);
  const asked = `${host ?? ""}${port ? `:${port}` : ""}${path ?? ""}` || "a plain request";
  throw new UserError(`no rule of ${target} takes ${asked}; it has ${someOf([...new Set(places)], 8)}`);
}

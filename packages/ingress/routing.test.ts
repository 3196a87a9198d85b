import { describe, expect, test } from "vitest";
import { ignoredAnnotationsOf } from "./annotations.ts";
import { classOfIngress } from "./classes.ts";
import { redirectOf, rewrittenTarget } from "./filters.ts";
import { ignoredRouteFields } from "./ignored-fields.ts";
import { aGateway, anIngress, aRoute, backendNamed, nginx, routingOf, to } from "./ingress.fixtures.ts";
import { frontendsIn } from "./routing.ts";
import { pickBackend, requestHeadOf, ruleFor } from "./rules.ts";
import { requireSample } from "./sample-request.ts";

const LATER = { creationTimestamp: "2026-02-01T00:00:00Z" };

/** Says what becomes of a request: `SERVICE PATH`, `STATUS LOCATION`, or `404`. */
function send(objects, url, { method = "GET", headers = {}, port = 80, fraction = 0, context } = {}) {
  const [, host, target] = /^([^/]*)(.*)$/.exec(url);
  const frontend = frontendsIn(routingOf(objects, context)).find((each) => each.port === port);
  const head = requestHeadOf(host, target, method, headers);
  const rule = ruleFor(frontend, head);
  if (!rule) return "404";
  const redirect = redirectOf(frontend, rule, rule.filters, head);
  if (redirect) return `${redirect.status} ${redirect.location}`;
  const backend = pickBackend(rule.backends, fraction);
  if (!backend?.port) return String(rule.brokenStatus);
  return `${backend.service.split("/")[1]} ${rewrittenTarget(rule, rule.filters, head)}`;
}

const serviceFor = (...args) => send(...args).split(" ")[0];
const problemsOf = (objects) =>
  routingOf(objects).ingresses.map(({ problems }) => problems.map(({ reason }) => reason).join());

describe("an Ingress", () => {
  test.each([
    [["/ Prefix a"], "/anything", "a"],
    [["/foo Exact a"], "/foo", "a"],
    [["/foo Exact a"], "/foo/", "404"],
    [["/foo/ Exact a"], "/foo", "404"],
    [["/foo Exact a"], "/foo?x=1", "a"],
    [["/foo/ Prefix a"], "/foo", "a"],
    [["/aaa/bb Prefix a"], "/aaa/bbb", "404"],
    [["/aaa/bbb Prefix a"], "/aaa/bbb/ccc", "a"],
    [["/ Prefix a", "/aaa Prefix b", "/aaa/bbb Prefix c"], "/aaa/bbb", "c"],
    [["/ Prefix a", "/aaa Prefix b", "/aaa/bbb Prefix c"], "/aaa/ccc", "b"],
    [["/foo Prefix a", "/foo Exact b"], "/foo", "b"],
    [["/Foo Prefix a"], "/foo", "404"],
    [["/shop/* ImplementationSpecific a"], "/shop/cart", "a"],
    [["*.foo.com/ Prefix a"], "bar.foo.com/", "a"],
    [["*.foo.com/ Prefix a"], "baz.bar.foo.com/", "404"],
    [["*.foo.com/ Prefix a"], "foo.com/", "404"],
    [["/long/path Prefix a", "*.foo.com/ Prefix b", "x.foo.com/ Prefix c"], "X.foo.com:8080/long/path", "c"],
    [["/ Prefix missing"], "/", "503"],
    [["/ Prefix a:http"], "/", "a"],
    [["/ Prefix a:8080"], "/", "503"],
  ])("with %j sends %s to %s", (lines, url, want) => {
    expect(serviceFor([anIngress("web", lines)], url)).toBe(want);
  });

  test("gives what no rule takes to its default backend", () => {
    const ingress = anIngress("web", ["a.test/api Prefix api"], { defaultBackend: backendNamed("fallback") });
    const urls = ["a.test/api", "a.test/other", "b.test/api"];
    expect(urls.map((url) => serviceFor([ingress], url))).toEqual(["api", "fallback", "fallback"]);
  });

  test("shares its ports with the others of its class only, and loses a path to an older one", () => {
    const objects = [
      anIngress("new", ["a.test/ Prefix new", "a.test/v2 Prefix new"], { metadata: LATER }),
      anIngress("old", ["a.test/ Prefix old"]),
      anIngress("apart", ["a.test/v3 Prefix apart"], { ingressClassName: "internal" }),
    ];
    expect(["/", "/v2", "/v3"].map((path) => serviceFor(objects, `a.test${path}`))).toEqual([
      "old",
      "new",
      "old",
    ]);
    expect(problemsOf(objects)).toEqual(["", "Conflict", ""]);
  });

  test("reports a missing Secret and a rule with no path", () => {
    expect(problemsOf([anIngress("a", ["/ Prefix a"], { tls: [{ secretName: "missing" }] })])).toEqual([
      "InvalidCertificateRef",
    ]);
    expect(problemsOf([anIngress("a", [], { rules: [{ host: "a.test" }] })])).toEqual(["NoRules"]);
  });
});

describe("an Ingress for ingress-nginx", () => {
  const forNginx = (name, lines, annotations = {}, spec = {}) =>
    anIngress(name, lines, { ingressClassName: "nginx", annotations: nginx(annotations), ...spec });
  const triesOf = (ingress, context) =>
    frontendsIn(routingOf([ingress], context))[0].virtualHosts[0].rules[0].forwarding.tries;

  test("rewrites paths, and keeps the query", () => {
    const ingress = forNginx("web", ["/api(/|$)(.*) ImplementationSpecific api"], {
      "rewrite-target": "/$2",
    });
    expect(["/api/v1?x=1", "/API", "/apis"].map((url) => send([ingress], url))).toEqual([
      "api /v1?x=1",
      "api /",
      "404",
    ]);
  });

  test("redirects a host with a certificate to HTTPS, unless told not to", () => {
    const tls = { tls: [{ hosts: ["a.test"], secretName: "cert" }] };
    const lines = ["a.test/ Prefix a"];
    expect(send([forNginx("web", lines, {}, tls)], "a.test/x?y")).toBe("308 https://a.test/x?y");
    expect(send([forNginx("web", lines, {}, tls)], "a.test/x", { port: 443 })).toBe("a /x");
    expect(send([forNginx("web", lines, { "ssl-redirect": "false" }, tls)], "a.test/x")).toBe("a /x");
  });

  test("keeps a known host's requests from the rules for any host, which other classes do not", () => {
    const lines = ["a.test/api Prefix api", "/ Prefix rest"];
    expect(serviceFor([forNginx("web", lines)], "a.test/x")).toBe("404");
    expect(serviceFor([anIngress("web", lines)], "a.test/x")).toBe("rest");
  });

  test("gives a canary its weight, and the requests with its header", () => {
    const annotations = { canary: "true", "canary-weight": "10", "canary-by-header": "X-Try" };
    const objects = [
      forNginx("canary", ["a.test/ Prefix v2"], annotations),
      forNginx("main", ["a.test/ Prefix v1"]),
    ];
    const serviceAt = (fraction, headers) => serviceFor(objects, "a.test/", { fraction, headers });
    expect([serviceAt(0.89), serviceAt(0.91)]).toEqual(["v1", "v2"]);
    expect([serviceAt(0, { "x-try": "always" }), serviceAt(0.99, { "x-try": "never" })]).toEqual([
      "v2",
      "v1",
    ]);
    expect(problemsOf(objects.slice(0, 1))).toEqual(["NoMainIngress"]);
  });

  test("gets three tries where other classes get one, and settings change both", () => {
    const lines = ["/ Prefix a"];
    expect([triesOf(forNginx("a", lines)), triesOf(anIngress("a", lines))]).toEqual([3, 1]);
    expect(
      triesOf(forNginx("a", lines, { "proxy-next-upstream-tries": "2" }), { settings: { tries: 5 } }),
    ).toBe(2);
    expect(triesOf(anIngress("a", lines), { settings: { tries: 5 } })).toBe(5);
  });

  test("names each annotation that has no effect", () => {
    const annotations = {
      ...nginx({ "proxy-read-timeout": "30s", "auth-url": "x", "use-regex": "true", constructor: "x" }),
      "cert-manager.io/cluster-issuer": "x",
      "kubernetes.io/ingress.class": "nginx",
      "example.com/owner": "x",
    };
    const ignored = (ingressClassName) => {
      const ingress = anIngress("web", [], { annotations, ingressClassName });
      return ignoredAnnotationsOf(ingress, classOfIngress(ingress, [])).map((key) => key.split("/")[1]);
    };
    expect(ignored("nginx")).toEqual(["proxy-read-timeout", "auth-url", "constructor", "cluster-issuer"]);
    expect(ignored("traefik")).toContain("use-regex");
  });
});

describe("an HTTPRoute", () => {
  const edge = aGateway("edge");
  const prefix = (value, more = {}) => ({ path: { type: "PathPrefix", value }, ...more });
  const refusalOf = (objects, context) => routingOf(objects, context).routes[0].parents[0].refusal?.reason;

  test("ranks an exact path, the longest prefix, a method, headers and a query, in that order", () => {
    const route = aRoute("web", [
      { matches: [prefix("/")], ...to("root") },
      { matches: [prefix("/a", { queryParams: [{ name: "q", value: "1" }] })], ...to("query") },
      {
        matches: [prefix("/a", { headers: [{ name: "X-A", type: "RegularExpression", value: "v\\d" }] })],
        ...to("header"),
      },
      { matches: [prefix("/a", { method: "POST" })], ...to("method") },
      { matches: [prefix("/a/b")], ...to("longer") },
      { matches: [{ path: { type: "Exact", value: "/a/b" } }], ...to("exact") },
    ]);
    const all = { method: "POST", headers: { "x-a": "v1" } };
    expect([
      serviceFor([edge, route], "/a/b?q=1", all),
      serviceFor([edge, route], "/a/b/c?q=1", all),
      serviceFor([edge, route], "/a?q=1", all),
      serviceFor([edge, route], "/a?q=1", { headers: all.headers }),
      serviceFor([edge, route], "/a?q=1", { headers: { "x-a": "v11" } }),
      serviceFor([edge, route], "/a"),
    ]).toEqual(["exact", "longer", "method", "header", "query", "root"]);
  });

  test("splits by weight, and answers a missing backend's share with 500", () => {
    const weights = { a: 70, off: 0, b: 20, missing: 10 };
    const backendRefs = Object.entries(weights).map(([name, weight]) => ({ name, port: 80, weight }));
    const objects = [edge, aRoute("web", [{ backendRefs }])];
    const picked = [0, 0.69, 0.71, 0.89, 0.91].map((fraction) => serviceFor(objects, "/", { fraction }));
    expect(picked).toEqual(["a", "a", "b", "b", "500"]);
  });

  test("gets only the hosts that it shares with its listener, whose wildcard spans labels", () => {
    const gateway = aGateway("edge", [{ hostname: "*.a.test" }, { name: "own", hostname: "own.a.test" }]);
    const route = aRoute("web", [to("a")], {
      parentRefs: [{ name: "edge", sectionName: "http" }],
      hostnames: ["*.test"],
    });
    const urls = ["x.y.a.test/", "b.test/", "own.a.test/"];
    expect(urls.map((url) => serviceFor([gateway, route], url))).toEqual(["a", "404", "404"]);
  });

  test.each([
    [{ parentRefs: [{ name: "edge", sectionName: "https" }] }, {}, "NoMatchingParent"],
    [{ hostnames: ["b.test"] }, { hostname: "a.test" }, "NoMatchingListenerHostname"],
    [
      { metadata: { namespace: "x" }, parentRefs: [{ name: "edge", namespace: "default" }] },
      {},
      "NotAllowedByListeners",
    ],
    [
      { metadata: { namespace: "x" }, parentRefs: [{ name: "edge", namespace: "default" }] },
      { allowedRoutes: { namespaces: { from: "Selector", selector: { matchLabels: { name: "x" } } } } },
      undefined,
    ],
    [{ rules: [{ matches: [{ path: { type: "RegularExpression", value: "(" } }] }] }, {}, "UnsupportedValue"],
  ])("with %j, at a listener with %j, is refused as %s", (spec, listener, want) => {
    expect(refusalOf([aGateway("edge", [listener]), aRoute("web", [to("a")], spec)])).toBe(want);
  });

  test("reaches another namespace only by a ReferenceGrant", () => {
    const objects = [edge, aRoute("web", [{ backendRefs: [{ name: "a", namespace: "x", port: 80 }] }])];
    const from = [{ group: "gateway.networking.k8s.io", kind: "HTTPRoute", namespace: "default" }];
    const grant = (name) => ({
      metadata: { namespace: "x" },
      spec: { from, to: [{ group: "", kind: "Service", name }] },
    });
    const answers = [[], [grant("other")], [grant()]].map((grants) =>
      serviceFor(objects, "/", { context: { grants } }),
    );
    expect(answers).toEqual(["500", "500", "a"]);
  });

  test.each([
    ["/foo", "/xyz", "/foo/bar", "/xyz/bar"],
    ["/foo/", "/xyz/", "/foo/bar", "/xyz/bar"],
    ["/foo", "/xyz", "/foo/", "/xyz/"],
    ["/foo", "", "/foo", "/"],
    ["/foo", "/", "/foo/bar", "/bar"],
    ["/", "/xyz", "/bar", "/xyz/bar"],
  ])("replaces the prefix %s with %j, so that %s becomes %s", (value, replacePrefixMatch, path, want) => {
    const filters = [{ type: "URLRewrite", urlRewrite: { path: { replacePrefixMatch } } }];
    expect(send([edge, aRoute("web", [{ matches: [prefix(value)], filters, ...to("a") }])], path)).toBe(
      `a ${want}`,
    );
  });

  test("redirects to the scheme's own port, or else to the listener's", () => {
    const redirect = (requestRedirect) =>
      send(
        [aGateway("edge", [{ port: 8080 }]), aRoute("web", [{ filters: [{ requestRedirect }] }])],
        "a.test/x?y",
        { port: 8080 },
      );
    expect(redirect({ scheme: "https", statusCode: 301 })).toBe("301 https://a.test/x?y");
    expect(redirect({ hostname: "b.test" })).toBe("302 http://b.test:8080/x?y");
  });

  test("names each field that has no effect", () => {
    const rules = [{ filters: [{ type: "RequestMirror" }, { type: "URLRewrite" }], sessionPersistence: {} }];
    expect(
      ignoredRouteFields(aRoute("web", rules, { parentRefs: [{ kind: "Service", group: "", name: "a" }] })),
    ).toEqual([
      "parentRefs[0] (Service)",
      "rules[0].filters[0] (RequestMirror)",
      "rules[0].sessionPersistence",
    ]);
  });
});

describe("the request of a load", () => {
  const lines = ["a.test/api Prefix api", "*.b.test/ Prefix web"];
  const ingress = anIngress("shop", lines, { tls: [{ hosts: ["a.test"], secretName: "cert" }] });
  const sample = (query) => {
    const { host, frontend, path } = requireSample(routingOf([ingress]), {
      kind: "Ingress",
      namespace: "default",
      name: "shop",
      ...query,
    });
    return `${host}:${frontend.port}${path}`;
  };

  test("takes what its target leaves out from the rules", () => {
    expect([{}, { path: "/api" }, { host: "a.test", port: 80, path: "/api/x?y" }].map(sample)).toEqual([
      "load.b.test:80/",
      "a.test:443/api",
      "a.test:80/api/x?y",
    ]);
  });

  test("is refused if no rule takes it", () => {
    expect(() => sample({ host: "a.test", path: "/x" })).toThrow(
      /no rule of ingress\/shop takes a.test\/x; it has a.test:80\/api/,
    );
  });
});

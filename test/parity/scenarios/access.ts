// Service account tokens, RBAC and impersonation.
import { group } from "../harness/run-scenario.ts";
import { configMap, object, pod, unscheduled } from "./objects.ts";

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const AUTHENTICATION = "/apis/authentication.k8s.io/v1";
const AUTHORIZATION = "/apis/authorization.k8s.io/v1";

const rule = (verbs, resources, apiGroup = "", more = {}) => ({
  apiGroups: [apiGroup],
  resources: resources.split(" "),
  verbs: verbs.split(" "),
  ...more,
});
const rbacRule = (verbs, resources, more) => rule(verbs, resources, "rbac.authorization.k8s.io", more);
const role = (name, ...rules) => ({ metadata: { name }, rules });
const account = (s, name = "app") => ({ kind: "ServiceAccount", name, namespace: s.namespace });
const binding = (name, kind, roleName, ...subjects) => ({
  metadata: { name },
  roleRef: { kind, name: roleName },
  subjects,
});
const usernameOf = (s, name = "app") => `system:serviceaccount:${s.namespace}:${name}`;
const inNamespace = (s, plural) => `${RBAC}/namespaces/${s.namespace}/${plural}`;
const status = { pick: (body) => body.status };
const names = { pick: ({ items }) => items.map(({ metadata }) => metadata.name) };

/** The issuer is a setting of each cluster. */
const withoutIssuer = (value) =>
  JSON.parse(JSON.stringify(value).replaceAll(/https:\/\/kubernetes\.default\.svc[a-z.]*/g, "<issuer>"));
const claimsOf = (token) => JSON.parse(Buffer.from(token.split(".")[1], "base64url").toString());

/** Makes an object, and leaves that out of the transcript. */
async function make(s, path, content) {
  if (!path.includes("/namespaces/")) s.cleanUpWith("DELETE", `${path}/${content.metadata.name}`);
  return s.client.sendOrThrow("POST", path, content);
}

async function tokenFor(s, spec = {}, name = "app") {
  return (await s.client.sendOrThrow("POST", s.path("serviceAccounts", `${name}/token`), { spec })).status
    .token;
}

const bearer = (token) => ({ headers: { authorization: `Bearer ${token}` } });

/** Makes the account `app`, and returns the options of a request that has its token. */
async function newAccount(s) {
  await make(s, s.path("serviceAccounts"), object("serviceAccounts", "app"));
  return bearer(await tokenFor(s));
}

let markers = 0;

/** Kubernetes authorizes from a cache. It has every earlier role and binding once it has a later one of each kind. */
async function untilPolicyIsSeen(s) {
  const name = `${s.namespace}-marker-${++markers}`;
  const subject = { kind: "User", name };
  await make(s, inNamespace(s, "roles"), role(name, rule("get", "near")));
  await make(s, inNamespace(s, "rolebindings"), binding(name, "Role", name, subject));
  await make(s, `${RBAC}/clusterroles`, role(name, rule("get", "far")));
  await make(s, `${RBAC}/clusterrolebindings`, binding(name, "ClusterRole", name, subject));
  for (const resource of ["near", "far"]) {
    const spec = { user: name, resourceAttributes: { verb: "get", resource, namespace: s.namespace } };
    const ask = () => s.client.sendOrThrow("POST", `${AUTHORIZATION}/subjectaccessreviews`, { spec });
    await s.until(async () => (await ask()).status.allowed);
  }
}

/** Makes the account `app` with a Role of these rules. */
async function accountWith(s, ...rules) {
  const app = await newAccount(s);
  await make(s, inNamespace(s, "roles"), role("app", ...rules));
  await make(s, inNamespace(s, "rolebindings"), binding("app", "Role", "app", account(s)));
  await untilPolicyIsSeen(s);
  return app;
}

/** Makes the account `app` with a ClusterRole of these rules, in every namespace. */
async function clusterAccountWith(s, ...rules) {
  const app = await newAccount(s);
  await make(s, `${RBAC}/clusterroles`, role(s.namespace, ...rules));
  await make(s, `${RBAC}/clusterrolebindings`, binding(s.namespace, "ClusterRole", s.namespace, account(s)));
  await untilPolicyIsSeen(s);
  return app;
}

const get = (s, path, options) => s.send("GET", path, undefined, options);
const whoAmI = (s, options) =>
  s.send("POST", `${AUTHENTICATION}/selfsubjectreviews`, {}, { ...options, ...status });
const review = (s, spec) =>
  s.send("POST", `${AUTHENTICATION}/tokenreviews`, { spec }, { pick: (body) => withoutIssuer(body.status) });

/** Waits until a token is refused, and adds the answers to a request and to a review. */
async function expectRevoked(s, token) {
  const ask = () => s.client.sendOrThrow("POST", `${AUTHENTICATION}/tokenreviews`, { spec: { token } });
  await s.until(async () => !(await ask()).status.authenticated);
  await review(s, { token });
  await get(s, "/version", bearer(token));
}

const podOf = (name, serviceAccountName) => pod(name, unscheduled({}, { serviceAccountName }));
const tokenSecret = (name, owner) => ({
  ...object("secrets", name, { type: "kubernetes.io/service-account-token" }),
  metadata: { name, annotations: { "kubernetes.io/service-account.name": owner } },
});

export default group(
  {},
  {
    async "the kubernetes Service has the API server as its endpoint"(s) {
      await get(s, "/api/v1/namespaces/default/endpoints/kubernetes", { pick: (body) => body.subsets });
      await get(s, "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes", {
        pick: ({ metadata, endpoints, ports }) => [metadata.labels, endpoints, ports],
      });
    },
    async "a token's claims"(s) {
      await newAccount(s);
      const pick = ({ spec, status: { token } }) => {
        const { exp, iat, nbf, ...claims } = claimsOf(token);
        return withoutIssuer({ spec, claims, seconds: exp - iat, startsAtOnce: nbf === iat });
      };
      for (const spec of [{}, { audiences: ["vault", "other"], expirationSeconds: 600 }])
        await s.send("POST", s.path("serviceAccounts", "app/token"), { spec }, { pick });
    },
    async "token requests that are refused"(s) {
      await newAccount(s);
      await make(s, s.path("pods"), podOf("other", "default"));
      await make(s, s.path("pods"), podOf("own", "app"));
      await s.send("POST", s.path("serviceAccounts", "absent/token"), { spec: {} });
      const bound = (kind, name, uid) => ({ boundObjectRef: { apiVersion: "v1", kind, name, uid } });
      for (const spec of [
        { expirationSeconds: 599 },
        { expirationSeconds: 2 ** 32 + 1 },
        bound("ConfigMap", "a"),
        bound("Pod", "absent"),
        bound("Pod", "other"),
        bound("Pod", "own", "wrong"),
      ])
        await s.send("POST", s.path("serviceAccounts", "app/token"), { spec });
    },
    async "the token that admission asks for lasts a year"(s) {
      await newAccount(s);
      await make(s, s.path("pods"), podOf("own", "app"));
      const boundObjectRef = { apiVersion: "v1", kind: "Pod", name: "own" };
      for (const spec of [{ boundObjectRef }, { boundObjectRef, audiences: ["vault"] }, {}]) {
        const {
          exp,
          iat,
          "kubernetes.io": own,
        } = claimsOf(await tokenFor(s, { ...spec, expirationSeconds: 3607 }));
        s.addStep(`lasts ${exp - iat} s, and warns after ${own.warnafter - iat}`);
      }
    },
    async "a token is for its audiences"(s) {
      await newAccount(s);
      const token = await tokenFor(s, { audiences: ["vault", "other"] });
      await get(s, "/version", bearer(token));
      await review(s, { token });
      await review(s, { token, audiences: ["vault", "third"] });
      await review(s, { token: await tokenFor(s), audiences: ["vault"] });
    },
    async "a review of what is no token"(s) {
      await review(s, { token: "nonsense" });
      await review(s, {});
      await get(s, "/version", bearer("nonsense"));
    },
    async "a token ends with its pod"(s) {
      await newAccount(s);
      await make(s, s.path("pods"), podOf("own", "app"));
      const spec = { boundObjectRef: { apiVersion: "v1", kind: "Pod", name: "own" } };
      await whoAmI(s, bearer(await tokenFor(s, spec)));
      const token = await tokenFor(s, spec);
      await s.remove("pods", "own");
      await expectRevoked(s, token);
    },
    async "a token ends with its Secret"(s) {
      await newAccount(s);
      await make(s, s.path("secrets"), object("secrets", "handle"));
      const token = await tokenFor(s, {
        boundObjectRef: { apiVersion: "v1", kind: "Secret", name: "handle" },
      });
      await s.remove("secrets", "handle");
      await expectRevoked(s, token);
    },
    async "a token does not pass to a new account of the same name"(s) {
      await newAccount(s);
      const [first, second] = [await tokenFor(s), await tokenFor(s)];
      await s.remove("serviceAccounts", "app");
      await expectRevoked(s, first);
      await whoAmI(s, await newAccount(s));
      await expectRevoked(s, second);
    },
    async "a token Secret is filled, and goes with its account"(s) {
      await newAccount(s);
      await s.create(tokenSecret("legacy", "app"));
      await s.create(tokenSecret("orphan", "absent"));
      const read = (name) => s.client.send("GET", s.path("secrets", name));
      await s.until(async () => (await read("legacy")).body.data?.token);
      const { data } = await s.read("secrets", "legacy", (body) => [
        Object.keys(body.data).sort(),
        body.metadata.annotations,
        claimsOf(atob(body.data.token)),
      ]);
      await review(s, { token: atob(data.token) });
      await s.remove("serviceAccounts", "app");
      for (const name of ["legacy", "orphan"]) await s.until(async () => (await read(name)).status === 404);
      s.addStep("both Secrets are gone");
    },
    async "what an account with no role may do"(s) {
      const app = await newAccount(s);
      for (const path of [
        "/version",
        "/healthz",
        "/api",
        "/apis/apps/v1",
        "/openid/v1/jwks",
        "/metrics",
        "/",
      ])
        await get(s, path, app);
      await get(s, "/.well-known/openid-configuration", { ...app, pick: (body) => Object.keys(body) });
      await s.send("POST", "/version", {}, app);
    },
    async "a refusal names the verb, the resource and the scope"(s) {
      const app = await newAccount(s);
      for (const path of [
        s.path("pods"),
        s.path("pods", "absent"),
        `${s.path("deployments")}?watch=true`,
        s.path("deployments", "web/scale"),
        "/api/v1/secrets",
        "/api/v1/nodes/one",
        `/api/v1/namespaces/${s.namespace}`,
        `/apis/example.com/v1/namespaces/${s.namespace}/widgets`,
      ])
        await get(s, path, app);
      await s.create(configMap("a"), app);
      await s.patch("configMaps", "a", {}, app);
      await s.send("DELETE", s.path("configMaps"), undefined, app);
    },
    async "a Role holds in its namespace, for its verbs"(s) {
      const app = await accountWith(s, rule("list create", "configmaps"));
      await s.create(configMap("a"), app);
      await get(s, s.path("configMaps"), app);
      await get(s, s.path("configMaps", "a"), app);
      await get(s, "/api/v1/namespaces/default/configmaps", app);
      await get(s, "/api/v1/configmaps", app);
      await get(s, s.path("secrets"), app);
    },
    async "a rule for certain names"(s) {
      const app = await accountWith(s, rule("get list create", "configmaps", "", { resourceNames: ["a"] }));
      for (const name of ["a", "b"]) {
        await make(s, s.path("configMaps"), configMap(name));
        await get(s, s.path("configMaps", name), app);
        await get(s, `${s.path("configMaps")}?fieldSelector=metadata.name%3D${name}`, { ...app, ...names });
      }
      await get(s, `${s.path("configMaps")}?fieldSelector=metadata.name!%3Db`, app);
      await get(s, s.path("configMaps"), app);
      await s.create(configMap("a"), app);
    },
    async "a subresource needs a rule of its own"(s) {
      const app = await accountWith(s, rule("get create", "pods"), rule("get", "*/scale", "apps"));
      for (const subresource of ["", "/log", "/exec", "/attach", "/portforward", "/proxy/metrics", "/status"])
        await get(s, s.path("pods", `absent${subresource}`), app);
      await s.send("POST", s.path("pods", "absent/exec"), undefined, app);
      await s.send("POST", s.path("pods", "absent/eviction"), {}, app);
      await s.send("POST", s.path("serviceAccounts", "app/token"), { spec: {} }, app);
      await get(s, s.path("deployments", "absent/scale"), app);
      await get(s, s.path("deployments", "absent"), app);
    },
    async "an update or an apply that creates needs the verb create"(s) {
      const app = await accountWith(
        s,
        rule("update patch", "configmaps"),
        rule("update", "leases", "coordination.k8s.io"),
      );
      await s.patch("configMaps", "a?fieldManager=test", configMap("a"), { ...app, type: "apply" });
      await s.send("PUT", s.path("leases", "a"), object("leases", "a"), app);
      await make(s, s.path("configMaps"), configMap("a"));
      await s.patch("configMaps", "a?fieldManager=test", configMap("a"), { ...app, type: "apply" });
    },
    async "paths are allowed by a ClusterRoleBinding only"(s) {
      const app = await newAccount(s);
      const paths = role(s.namespace, { verbs: ["get"], nonResourceURLs: ["/metri*"] });
      await make(s, `${RBAC}/clusterroles`, paths);
      await make(s, inNamespace(s, "rolebindings"), binding("app", "ClusterRole", s.namespace, account(s)));
      await untilPolicyIsSeen(s);
      await get(s, "/metrics", app);
      const everyone = { kind: "Group", name: `system:serviceaccounts:${s.namespace}` };
      await make(
        s,
        `${RBAC}/clusterrolebindings`,
        binding(s.namespace, "ClusterRole", s.namespace, everyone),
      );
      await untilPolicyIsSeen(s);
      await get(s, "/metrics", app);
    },
    async "the roles view and edit"(s) {
      const app = await newAccount(s);
      for (const name of ["view", "edit"]) {
        await make(s, inNamespace(s, "rolebindings"), binding(name, "ClusterRole", name, account(s)));
        await untilPolicyIsSeen(s);
        for (const path of [
          s.path("deployments"),
          s.path("secrets"),
          inNamespace(s, "roles"),
          "/api/v1/nodes",
        ])
          await get(s, path, app);
        await s.create(configMap("a"), app);
      }
    },
    async "a binding to a role that is missing"(s) {
      const app = await newAccount(s);
      await make(s, inNamespace(s, "rolebindings"), binding("app", "Role", "absent", account(s)));
      await untilPolicyIsSeen(s);
      await get(s, s.path("pods"), app);
    },
    async "an aggregated role follows the roles that it selects"(s) {
      const labels = { "example.com/part-of": s.namespace };
      const whole = `${RBAC}/clusterroles/${s.namespace}`;
      const aggregationRule = { clusterRoleSelectors: [{ matchLabels: labels }] };
      const part = (name, ...rules) => ({ metadata: { name: `${s.namespace}-${name}`, labels }, rules });
      const untilRules = async (count) => {
        await s.until(async () => ((await s.client.sendOrThrow("GET", whole)).rules ?? []).length === count);
        await get(s, whole, { pick: (body) => body.rules });
      };
      await make(s, `${RBAC}/clusterroles`, { ...role(s.namespace, rule("get", "lost")), aggregationRule });
      await make(s, `${RBAC}/clusterroles`, part("b", rule("get", "pods"), rule("list", "nodes")));
      await make(s, `${RBAC}/clusterroles`, part("a", rule("get", "secrets"), rule("get", "pods")));
      await untilRules(3);
      await s.send("DELETE", `${whole}-b`);
      await untilRules(2);
    },
    async "a role cannot grant more than its writer has"(s) {
      const app = await accountWith(s, rbacRule("create patch", "roles"), rule("get list", "pods"));
      const roles = inNamespace(s, "roles");
      await s.send("POST", roles, role("less", rule("get", "pods", "", { resourceNames: ["a"] })), app);
      const more = [
        rule("get watch delete", "pods pods/log"),
        rule("get", "secrets", "", { resourceNames: ["a"] }),
      ];
      await s.send("POST", roles, role("more", ...more), app);
      await s.send("PATCH", `${roles}/less`, { rules: [rule("*", "pods")] }, app);
      await make(s, roles, role("strong", rule("*", "*")));
      await s.send("PATCH", `${roles}/strong`, { metadata: { labels: { a: "b" } } }, app);
      await s.send("PATCH", `${roles}/strong`, { metadata: { finalizers: [] } }, app);
    },
    async "the verb escalate lifts that limit"(s) {
      const app = await accountWith(s, rbacRule("create escalate", "roles"));
      await s.send("POST", inNamespace(s, "roles"), role("more", rule("*", "*")), app);
    },
    async "only a cluster admin may aggregate"(s) {
      const app = await clusterAccountWith(s, rbacRule("create", "clusterroles"));
      const create = (fields) =>
        s.send("POST", `${RBAC}/clusterroles?dryRun=All`, { metadata: { name: "a" }, ...fields }, app);
      await create({ aggregationRule: { clusterRoleSelectors: [{}] } });
      await create({ rules: [{ verbs: ["get"], nonResourceURLs: ["/metrics", "/api/v1"] }] });
    },
    async "a binding needs the role's rules, or the verb bind"(s) {
      const bindable = rbacRule("bind", "clusterroles", { resourceNames: ["view"] });
      const app = await accountWith(s, rbacRule("create", "rolebindings"), bindable);
      for (const [kind, name] of [
        ["Role", "app"],
        ["ClusterRole", "view"],
        ["ClusterRole", "cluster-admin"],
        ["Role", "absent"],
      ])
        await s.send(
          "POST",
          inNamespace(s, "rolebindings"),
          binding(`to-${name}`, kind, name, account(s)),
          app,
        );
    },
    async "invalid roles and bindings"(s) {
      const paths = { verbs: ["get"], nonResourceURLs: ["/metrics"] };
      await s.send("POST", inNamespace(s, "roles"), role("a", paths));
      await s.send("POST", `${RBAC}/clusterroles`, role("a", { ...paths, resources: ["pods"] }));
      await s.send("POST", `${RBAC}/clusterroles`, { ...role("a"), aggregationRule: {} });
      const subjects = [
        { kind: "ServiceAccount", name: "App", apiGroup: "rbac.authorization.k8s.io" },
        { kind: "User", name: "jane", apiGroup: "v1" },
      ];
      await s.send("POST", inNamespace(s, "rolebindings"), binding("a", "Role", "a", ...subjects));
    },
    async "who an impersonated user is"(s) {
      for (const headers of [
        { "impersonate-user": "jane" },
        { "impersonate-user": usernameOf(s) },
        { "impersonate-user": usernameOf(s), "impersonate-group": ["b", "a"] },
        {
          "impersonate-user": "jane",
          "impersonate-uid": "7",
          "impersonate-extra-example.com%2fscope": ["x", "y"],
        },
        { "impersonate-user": "system:anonymous" },
      ])
        await whoAmI(s, { headers });
      await get(s, s.path("pods"), { headers: { "impersonate-user": "jane" } });
    },
    async "each part of an impersonation needs a rule"(s) {
      const app = await clusterAccountWith(s, rule("impersonate", "users", "", { resourceNames: ["jane"] }));
      for (const headers of [
        { "impersonate-user": "jane" },
        { "impersonate-user": "joe" },
        { "impersonate-user": usernameOf(s, "default") },
        { "impersonate-user": "jane", "impersonate-group": "system:masters" },
        { "impersonate-user": "jane", "impersonate-uid": "7" },
        { "impersonate-user": "jane", "impersonate-extra-scope": "x" },
      ])
        await whoAmI(s, { headers: { ...app.headers, ...headers } });
    },
    async "access reviews give the reason"(s) {
      const app = await accountWith(s, rule("get", "pods"));
      const about = (verb) => ({ resourceAttributes: { verb, resource: "pods", namespace: s.namespace } });
      const ask = (plural, spec, options) =>
        s.send("POST", `${AUTHORIZATION}/${plural}`, { spec }, { ...options, ...status });
      for (const verb of ["get", "list"]) {
        await ask("selfsubjectaccessreviews", about(verb), app);
        await ask("subjectaccessreviews", { ...about(verb), user: usernameOf(s) });
        await ask(`namespaces/${s.namespace}/localsubjectaccessreviews`, {
          ...about(verb),
          user: usernameOf(s),
        });
      }
      const nonResourceAttributes = { verb: "get", path: "/apis" };
      await ask("subjectaccessreviews", { nonResourceAttributes, groups: ["system:authenticated"] });
      await ask("subjectaccessreviews", { ...about("delete"), groups: ["system:masters"] });
      await ask("subjectaccessreviews", { ...about("get"), user: "jane" }, app);
    },
    async "invalid access reviews"(s) {
      const [resourceAttributes, nonResourceAttributes] = [{ verb: "get" }, { verb: "get", path: "/" }];
      const local = `namespaces/${s.namespace}/localsubjectaccessreviews`;
      for (const [plural, spec] of [
        ["subjectaccessreviews", {}],
        ["selfsubjectaccessreviews", { resourceAttributes, nonResourceAttributes }],
        [local, { user: "jane", resourceAttributes: { verb: "get", namespace: "default" } }],
        [local, { user: "jane", nonResourceAttributes }],
        ["selfsubjectrulesreviews", {}],
      ])
        await s.send("POST", `${AUTHORIZATION}/${plural}`, { spec });
    },
    async "a rules review lists what the caller has"(s) {
      const app = await accountWith(s, rule("get", "pods", "", { resourceNames: ["a"] }));
      const sorted = (rules) =>
        rules
          .map((each) => JSON.stringify(Object.entries(each).sort(([a], [b]) => a.localeCompare(b))))
          .sort();
      const pick = ({ status: { resourceRules, nonResourceRules, ...rest } }) => [
        sorted(resourceRules),
        sorted(nonResourceRules),
        rest,
      ];
      const spec = { namespace: s.namespace };
      await s.send("POST", `${AUTHORIZATION}/selfsubjectrulesreviews`, { spec }, { ...app, pick });
    },
  },
);

import { group } from "../harness/run-scenario.ts";
import { EVALUATED, NOT_COMPILED } from "./cel-expressions.ts";
import {
  definitionWith,
  DRY_RUN,
  groupOf,
  install,
  policies,
  rule,
  versionWith,
  widgets,
} from "./extension-steps.ts";
import { configMap, object, workload } from "./objects.ts";

const RULES = "x-kubernetes-validations";
const INT = { type: "integer" };
const TEXT = { type: "string", maxLength: 20 };
const ruled = (schema, ...rules) => ({
  ...schema,
  [RULES]: rules.map((each) => (typeof each === "string" ? { rule: each } : each)),
});
const listOf = (items, more) => ({ type: "array", maxItems: 10, items, ...more });
const BY_NAME = { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] };
const namedItem = (size) => ({ type: "object", required: ["name"], properties: { name: TEXT, size } });

const forCase = (name, spec) => ({
  ...spec,
  matchConstraints: { objectSelector: { matchLabels: { case: name } }, ...spec.matchConstraints },
});
const createCase = (s, name, data = { a: "1" }) =>
  s.create(configMap(name, data, { labels: { case: name } }), DRY_RUN);

/** Installs a policy for each case, and makes a ConfigMap that only it matches. */
async function eachCase(s, cases) {
  await policies(
    s,
    Object.fromEntries(Object.entries(cases).map(([name, spec]) => [name, forCase(name, spec)])),
  );
  for (const name of Object.keys(cases)) await createCase(s, name);
}

const checking = (expression, more) => ({ validations: [{ expression, ...more }] });

const tryPolicy = (s, spec, options) =>
  s.create(
    object("validatingAdmissionPolicies", s.namespace, {
      spec: { matchConstraints: { resourceRules: [rule()] }, ...spec },
    }),
    { ...DRY_RUN, ...options },
  );

/** Once the last policy with ConfigMaps as parameters is deleted, Kubernetes 1.34 never follows them again. So one stays. */
async function keepFollowingConfigMaps(s) {
  const matchConstraints = { resourceRules: [rule(["none"])] };
  const specs = {
    validatingAdmissionPolicies: {
      matchConstraints,
      paramKind: { apiVersion: "v1", kind: "ConfigMap" },
      ...checking("true"),
    },
    validatingAdmissionPolicyBindings: { policyName: "parity", validationActions: ["Audit"] },
  };
  for (const [plural, spec] of Object.entries(specs))
    await s.client.send("POST", s.path(plural), object(plural, "parity", { spec }));
}

export default group(
  {},
  {
    async "a rule's failure has its message, reason and field"(s) {
      const properties = {
        min: INT,
        max: ruled(INT, "self < 100"),
        tags: { type: "object", maxProperties: 5, additionalProperties: ruled(TEXT, "self != 'x'") },
      };
      const widget = await widgets(s, [
        versionWith(
          ruled(
            { properties },
            "self.min <= self.max",
            { rule: "self.min != 1", message: "not one" },
            {
              rule: "self.min != 2",
              message: "unused",
              messageExpression: "'not ' + (self.min == 2 ? 'two' : 'that')",
            },
            { rule: "self.min != 3", message: "fallback", messageExpression: "self.tags.none" },
            { rule: "self.min != 4", reason: "FieldValueForbidden", fieldPath: ".min" },
            { rule: "self.min != 5", reason: "FieldValueRequired", fieldPath: ".tags['a.b']" },
            { rule: "self.min != 6", reason: "FieldValueDuplicate" },
            { rule: "self.min != 7", fieldPath: ".max" },
          ),
        ),
      ]);
      for (const min of [0, 1, 2, 3, 4, 5, 6, 7, 11]) await widget.create(`w${min}`, { min, max: 10 });
      await widget.create("large", { min: 0, max: 100 });
      await widget.create("tagged", { min: 0, max: 1, tags: { a: "x" } });
      await widget.create("mistyped", { min: "a", max: 1 });
    },
    async "a rule that cannot be evaluated refuses the object"(s) {
      const open = { "x-kubernetes-int-or-string": true };
      const widget = await widgets(s, [
        versionWith(
          ruled(
            { properties: { a: INT, b: open } },
            { rule: "self.a > 0", message: "a must be positive" },
            "!has(self.b) || self.b > 0",
          ),
        ),
      ]);
      await widget.create("missing", {});
      await widget.create("overload", { a: 1, b: "text" });
    },
    async "rules see typed values, escaped names and the root's name"(s) {
      const properties = {
        "x-y": INT,
        namespace: TEXT,
        ratio: { type: "number" },
        timeout: { ...TEXT, format: "duration" },
        at: { type: "string", format: "date-time" },
        raw: { ...TEXT, format: "byte" },
        gone: { ...TEXT, nullable: true },
        set: listOf(INT, { "x-kubernetes-list-type": "set" }),
      };
      const version = versionWith(
        ruled(
          { properties },
          "self.x__dash__y == 1 && self.__namespace__ == self.namespace",
          "self.ratio / 4.0 == 0.5",
          "self.timeout == duration('90s') && self.at.getFullYear() == 2026 && self.raw == b'hi'",
          "!has(self.gone)",
          "self.set == [2, 1] && size(self.set + [2, 3]) == 3",
        ),
      );
      version.schema.openAPIV3Schema[RULES] = [
        { rule: "self.metadata.name.startsWith('w') && self.kind == 'Widget'" },
      ];
      const widget = await widgets(s, [version]);
      const spec = {
        "x-y": 1,
        namespace: "a",
        ratio: 2,
        timeout: "1m30s",
        at: "2026-05-01T00:00:00Z",
        raw: "aGk=",
        gone: null,
        set: [1, 2],
      };
      await widget.create("well", spec);
      await widget.create("other", { ...spec, set: [1, 3], gone: "here" });
    },
    async "a transition rule compares with the old value"(s) {
      const properties = {
        fixed: ruled(TEXT, { rule: "self == oldSelf", message: "is immutable" }),
        first: ruled(INT, { rule: "oldSelf.hasValue() || self == 1", optionalOldSelf: true }),
        parts: listOf(namedItem(ruled(INT, "self >= oldSelf")), BY_NAME),
      };
      const widget = await widgets(s, [versionWith({ properties })]);
      await widget.create("a", { first: 2 });
      await widget.create("a", {
        first: 1,
        parts: [
          { name: "x", size: 5 },
          { name: "y", size: 1 },
        ],
      });
      await widget.patch("a", { fixed: "set", first: 2 });
      await widget.patch("a", { fixed: "changed" });
      await widget.patch("a", {
        parts: [
          { name: "y", size: 2 },
          { name: "z", size: 0 },
          { name: "x", size: 4 },
        ],
      });
    },
    async "an update may keep a value that a newer rule refuses"(s) {
      const specWith = (size) => ({
        properties: { size, other: INT, sizes: listOf(size), parts: listOf(namedItem(size), BY_NAME) },
      });
      const widget = await widgets(s, [versionWith(specWith(INT))]);
      await widget.create("a", { size: 9 });
      await widget.create("b", { sizes: [9] });
      await widget.create("c", { parts: [{ name: "x", size: 9 }] });
      const versions = [versionWith(specWith(ruled(INT, "self < 5")))];
      await s.client.sendOrThrow("PATCH", s.path("customResourceDefinitions", `widgets.${groupOf(s)}`), {
        spec: { versions },
      });
      await s.until(
        async () =>
          (await s.client.send("POST", `${widget.path("v1")}?dryRun=All`, widget.body("probe", { size: 9 })))
            .status === 422,
      );
      await widget.patch("a", { other: 1 });
      await widget.patch("a", { size: 8 });
      await widget.patch("b", { other: 1 });
      await widget.patch("b", { sizes: [9, 1] });
      await widget.patch("c", {
        parts: [
          { name: "y", size: 1 },
          { name: "x", size: 9 },
        ],
      });
    },
    async "a definition with a bad rule is refused"(s) {
      const variants = [
        ruled({ properties: { a: INT } }, "self.b > 0"),
        ruled({ properties: { a: INT } }, "self.a"),
        ruled({ properties: { a: INT } }, "self.a == 'one'"),
        ruled({ properties: { a: INT } }, { rule: "true", messageExpression: "self.a" }),
        ruled({ properties: { a: INT } }, { rule: "true", fieldPath: ".b" }),
        ruled({ properties: { a: INT } }, { rule: "true", reason: "Because" }),
        ruled({ properties: { a: INT } }, { rule: "true", message: "two\nlines" }),
        ruled({ properties: { a: INT } }, { rule: "true", optionalOldSelf: true }),
        ruled({}, { rule: " " }),
        { properties: { a: listOf(ruled(INT, "self == oldSelf")) } },
        { properties: { a: ruled({ ...INT, default: 9 }, "self < 5") } },
      ];
      for (const spec of variants) {
        await s.send(
          "POST",
          `${s.path("customResourceDefinitions")}?dryRun=All`,
          definitionWith(s, [versionWith(spec)]),
        );
      }
    },
    async "a rule that could cost too much for its schema is refused"(s) {
      const [anyText, pairs] = [{ type: "string" }, "self.all(a, self.all(b, a == b))"];
      const pattern = "self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')";
      const ofAnyLength = (items) => ({ type: "array", items });
      const fields = [
        ruled(ofAnyLength(INT), pairs),
        ruled(listOf(INT, { maxItems: 1000 }), pairs),
        ruled(listOf(INT, { maxItems: 2000 }), pairs),
        ruled(ofAnyLength(INT), "self.all(a, a > 0)"),
        ruled(listOf(anyText), pairs),
        ruled(anyText, pattern),
        listOf(ruled(anyText, pattern)),
        ofAnyLength(ruled(TEXT, pattern)),
        listOf(ruled(TEXT, pattern)),
        ofAnyLength(ruled(anyText, "self == 'a'")),
        { type: "object", additionalProperties: ruled(anyText, "self.contains('a')") },
      ];
      for (const a of fields) {
        const definition = definitionWith(s, [versionWith({ properties: { a } })]);
        const { status, body } = await s.client.send(
          "POST",
          `${s.path("customResourceDefinitions")}?dryRun=All`,
          definition,
        );
        s.addStep(`${status} ${/estimated rule cost exceeds budget/.exec(body.message) ?? ""}`);
      }
    },
    async "a policy denies, warns or only audits"(s) {
      await eachCase(s, {
        plain: checking("object.data.a == '2'"),
        message: checking("false", { message: "not this", reason: "Forbidden" }),
        computed: checking("false", {
          message: "unused",
          messageExpression: "'a is ' + object.data.a",
          reason: "RequestEntityTooLarge",
        }),
        fallback: checking("false", { message: "fallback", messageExpression: "'b is ' + object.data.b" }),
        warns: {
          validations: [{ expression: "false" }, { expression: "1 > 2" }],
          binding: { validationActions: ["Warn", "Audit"] },
        },
        audits: { ...checking("false"), binding: { validationActions: ["Audit"] } },
        passes: checking("object.data.a == '1'"),
      });
    },
    async "a policy's errors follow its failure policy"(s) {
      const condition = (expression) => ({
        ...checking("false"),
        matchConditions: [{ name: "a", expression }],
      });
      await eachCase(s, {
        errs: checking("object.data.b == '1'"),
        ignored: { ...checking("object.data.b == '1'"), failurePolicy: "Ignore" },
        unmatched: condition("object.data.a == '2'"),
        condition: condition("object.data.b == '2'"),
        annotation: { auditAnnotations: [{ key: "b", valueExpression: "'b is ' + object.data.b" }] },
      });
    },
    async "a policy's variables are evaluated only when read"(s) {
      const variables = [
        { name: "a", expression: "int(object.data.a)" },
        { name: "twice", expression: "variables.a * 2" },
        { name: "broken", expression: "object.data.b" },
      ];
      await eachCase(s, {
        lazy: {
          variables,
          ...checking("variables.twice > 2", { messageExpression: "string(variables.twice)" }),
        },
        read: { variables, ...checking("variables.broken == ''") },
      });
    },
    async "a binding gives a policy its parameters"(s) {
      await keepFollowingConfigMaps(s);
      for (const limit of ["0", "5"])
        await s.create(configMap(`limit${limit}`, { limit }, { labels: { limits: "yes" } }));
      const limited = (paramRef) => ({
        paramKind: { apiVersion: "v1", kind: "ConfigMap" },
        ...checking("params != null && int(object.data.a) <= int(params.data.limit)", {
          messageExpression: "'over ' + params.metadata.name",
        }),
        binding: { paramRef: paramRef && { parameterNotFoundAction: "Deny", ...paramRef } },
      });
      const cases = {
        named: limited({ name: "limit5" }),
        selected: limited({ selector: { matchLabels: { limits: "yes" } }, namespace: s.namespace }),
        missing: limited({ name: "none" }),
        allowed: limited({ name: "none", parameterNotFoundAction: "Allow" }),
        unbound: limited(),
        unknown: {
          ...limited({ name: "a" }),
          paramKind: { apiVersion: "none.example.com/v1", kind: "Limit" },
        },
      };
      await policies(
        s,
        Object.fromEntries(Object.entries(cases).map(([name, spec]) => [name, forCase(name, spec)])),
      );
      const probe = configMap("probe", { a: "1" }, { labels: { case: "named" } });
      await s.until(
        async () => (await s.client.send("POST", `${s.path("configMaps")}?dryRun=All`, probe)).status === 201,
      );
      for (const name of Object.keys(cases)) await createCase(s, name);
    },
    async "a policy and its binding both narrow what is matched"(s) {
      const apps = (resources, operations, more) =>
        rule(resources, operations, { apiGroups: ["apps"], ...more });
      await s.create(workload("deployments", { replicas: 0 }));
      await policies(s, {
        replicas: {
          matchConstraints: { resourceRules: [apps(["deployments", "deployments/scale"], ["UPDATE"])] },
          ...checking("object.spec.?replicas.orValue(0) <= 2", {
            messageExpression: "object.kind + ' is too large'",
          }),
        },
        names: {
          matchConstraints: {
            resourceRules: [rule(["secrets"], ["*"])],
            excludeResourceRules: [rule(["secrets"], ["*"], { resourceNames: ["free"] })],
          },
          ...checking("oldObject.metadata.name == 'free'"),
          binding: { matchResources: { resourceRules: [rule(["*"], ["DELETE"])] } },
        },
      });
      await s.patch("deployments", "web?dryRun=All", { spec: { replicas: 3 } });
      await s.patch("deployments", "web/scale?dryRun=All", { spec: { replicas: 3 } });
      await s.patch("deployments", "web/scale?dryRun=All", { spec: { replicas: 2 } });
      for (const name of ["free", "kept"]) {
        await s.create(object("secrets", name));
        await s.remove("secrets", name);
      }
    },
    async "an expression that costs too much is stopped"(s) {
      const digits = "object.data.a.split('')";
      await policies(s, {
        cost: forCase(
          "cost",
          checking(`${digits}.all(a, ${digits}.all(b, ${digits}.all(c, a == b))) || true`),
        ),
      });
      await createCase(s, "cost", { a: "1".repeat(20) });
      await createCase(s, "cost", { a: "1".repeat(200) });
    },
    async "expressions give Kubernetes' results"(s) {
      const validations = EVALUATED.map((expression, at) => ({
        expression: `object.data.at != '${at}' || (${expression})`,
      }));
      await policies(s, { all: forCase("all", { validations }) });
      for (const at of EVALUATED.keys()) await createCase(s, "all", { a: "1", at: String(at) });
    },
    async "expressions that do not compile are refused"(s) {
      for (const expression of NOT_COMPILED) await tryPolicy(s, checking(expression));
    },
    async "a bad policy or binding is refused, and a good one gets its defaults"(s) {
      await tryPolicy(s, checking("true"), { pick: ({ spec }) => spec });
      await tryPolicy(s, { matchConstraints: undefined });
      await tryPolicy(s, {
        matchConstraints: {},
        failurePolicy: "Maybe",
        paramKind: {},
        validations: [{ message: "a\nb", reason: "No" }],
      });
      await tryPolicy(s, {
        variables: [{ name: "a-b", expression: "1" }, {}],
        auditAnnotations: [{ key: "a", valueExpression: "1" }],
      });
      const bindings = [
        { policyName: "a", validationActions: ["Deny"], matchResources: {} },
        {},
        { policyName: "a", validationActions: ["Deny", "Warn", "Warn", "Log"] },
        { policyName: "a", validationActions: ["Deny"], paramRef: {} },
        {
          policyName: "a",
          validationActions: ["Deny"],
          paramRef: { name: "a", selector: {}, parameterNotFoundAction: "Skip" },
        },
      ];
      for (const spec of bindings) {
        await s.create(object("validatingAdmissionPolicyBindings", s.namespace, { spec }), {
          ...DRY_RUN,
          pick: (made) => made.spec,
        });
      }
    },
    async "a policy's status reports fields that its kinds lack"(s) {
      const resourceRules = [rule(["deployments"], ["CREATE"], { apiGroups: ["apps"] })];
      const validations = [
        { expression: "object.replicas > 1" },
        { expression: "object.spec.template.spec.containers.all(c, c.image != '')" },
      ];
      await install(s, "validatingAdmissionPolicies", s.namespace, {
        spec: { matchConstraints: { resourceRules }, validations },
      });
      await s.until(
        async () =>
          (await s.client.sendOrThrow("GET", s.path("validatingAdmissionPolicies", s.namespace))).status
            .observedGeneration,
      );
      await s.read("validatingAdmissionPolicies", s.namespace, ({ status }) => status);
    },
  },
);

import { setTimeout as sleep } from "node:timers/promises";
import { converting, patching, reviewing } from "../../support/webhook-server.ts";
import { group } from "../harness/run-scenario.ts";
import { show } from "../harness/summaries.ts";
import {
  definitionWith,
  DRY_RUN,
  groupOf,
  mutating,
  rule,
  validating,
  versionWith,
  widgets,
} from "./extension-steps.ts";
import { configMap, object, pod, service, workload } from "./objects.ts";

const deny = (status) => () => ({ allowed: false, status });
const add = (path, value) => ({ op: "add", path, value });
const dataOf = { pick: ({ data }) => data };
const labelled = (name, labels) => configMap(name, { a: "1" }, { labels });
const forCase = (name) => ({ name, objectSelector: { matchLabels: { case: name } } });
const APPS = { apiGroups: ["apps"] };

/** Has one webhook for each case, and makes a ConfigMap that only it matches. */
async function eachCase(s, configure, cases, options) {
  await configure(s, ...Object.entries(cases).map(([name, webhook]) => ({ ...forCase(name), ...webhook })));
  for (const name of Object.keys(cases)) await s.create(labelled(name, { case: name }), options);
}

/** A webhook that adds what it sees to the transcript. */
const reporting = (s, name, rules, describe, more = {}) => ({
  name,
  rules,
  decide(request) {
    const line = s.mask(`in step ${s.steps + 1}, ${name} sees ${show(describe(request))}`);
    // A write that races with a controller's calls its webhooks again.
    if (!s.lines.includes(line)) s.lines.push(line);
    return {};
  },
  ...more,
});

const outline = ({ uid, userInfo, options, object: next, oldObject, ...rest }) => ({
  ...rest,
  options: options && {
    kind: options.kind,
    dryRun: options.dryRun,
    propagationPolicy: options.propagationPolicy,
  },
  object: next && [next.apiVersion, next.kind],
  oldObject: oldObject && [oldObject.apiVersion, oldObject.kind],
});

const SIZE_V1 = versionWith({
  properties: { size: { type: "integer" }, color: { type: "string", default: "red" } },
});
const SIZE_V2 = versionWith({ properties: { parts: { type: "integer" }, color: { type: "string" } } }, "v2");

const renameSize = ({ spec: { size, parts, ...spec }, ...rest }, apiVersion) => ({
  ...rest,
  spec: { ...spec, junk: true, ...(apiVersion.endsWith("/v2") ? { parts: size } : { size: parts }) },
});

const convertedBy = (s, handle) => ({
  conversion: {
    strategy: "Webhook",
    webhook: {
      conversionReviewVersions: ["v1"],
      clientConfig: s.target.webhooks.clientConfig(`/${s.namespace}/convert`, handle),
    },
  },
});

export default [
  ...group(
    { callsBack: true },
    {
      async "a denial carries the webhook's code, reason and warnings"(s) {
        await eachCase(s, validating, {
          bare: { decide: deny() },
          message: { decide: deny({ message: "not today" }) },
          reason: { decide: deny({ reason: "Gone", code: 410 }) },
          low: { decide: deny({ message: "fine?", code: 200 }) },
          warned: { decide: () => ({ warnings: ["first", 'a "quoted" one'] }) },
          both: {
            decide: () => ({ allowed: false, warnings: ["and so"], status: { code: 403, message: "no" } }),
          },
        });
      },
      async "a webhook sees each operation and its options"(s) {
        await validating(s, reporting(s, "all", [rule(["secrets"], ["*"])], outline));
        await s.create(object("secrets", "a"), DRY_RUN);
        await s.create(object("secrets", "a"));
        await s.patch("secrets", "a", { stringData: { a: "1" } });
        await s.patch("secrets", "a", {});
        await s.patch("secrets", "b?fieldManager=x", object("secrets", "b"), { type: "apply" });
        await s.remove("secrets", "a", { propagationPolicy: "Background" });
        await s.remove("secrets", "missing");
      },
      async "mutation comes before the name and uid are made, and validation after"(s) {
        const identity = ({ name, object: { metadata } }) => [
          Boolean(name),
          Boolean(metadata.name),
          Boolean(metadata.uid),
          metadata.namespace,
        ];
        await mutating(s, reporting(s, "early", [rule(["secrets"])], identity));
        await validating(s, reporting(s, "late", [rule(["secrets"])], identity));
        await s.create(object("secrets", undefined, {}, { generateName: "made-" }), {
          pick: ({ metadata }) => metadata.name,
        });
      },
      async "patches apply in order, and are defaulted and validated"(s) {
        await eachCase(
          s,
          mutating,
          {
            adds: { decide: () => patching(add("/data/b", "2"), { op: "remove", path: "/data/a" }) },
            unknown: { decide: () => patching(add("/extra", "2")) },
            invalid: { decide: () => patching(add("/data/b c", "2")) },
            empty: { decide: () => patching() },
            renames: { decide: () => patching(add("/metadata/name", "renamed")) },
          },
          { pick: ({ metadata, data, extra }) => [metadata.name, data, extra] },
        );
        await s.read("configMaps", "renamed", ({ data }) => data);
        const appends = (name) => ({
          name,
          rules: [rule(["secrets"])],
          decide: ({ object: { type } }) => patching(add("/type", `${type}-${name}`)),
        });
        await mutating(s, appends("z"), appends("y"));
        await mutating(s, appends("x"));
        await s.create(object("secrets", "a"), { pick: ({ type }) => type });
      },
      async "an injected container gets defaults and the token mount"(s) {
        const decide = () => patching(add("/spec/containers/-", { name: "sidecar", image: "proxy:1" }));
        await mutating(s, { name: "inject", rules: [rule(["pods"])], decide });
        const pick = ({ spec }) =>
          spec.containers.map((each) => [
            each.name,
            each.imagePullPolicy,
            each.volumeMounts.map(({ mountPath }) => mountPath),
          ]);
        await s.create(pod("a"), { pick });
      },
      async "IfNeeded is called again after a later change, once"(s) {
        const appends = (name, reinvocationPolicy) => ({
          name,
          reinvocationPolicy,
          objectSelector: { matchLabels: { case: "again" } },
          decide: ({ object: { data } }) => patching(add("/data/a", `${data.a} ${name}`)),
        });
        await mutating(s, appends("a", "IfNeeded"), appends("b", "Never"), appends("c", "IfNeeded"), {
          ...appends("d", "IfNeeded"),
          ...forCase("alone"),
        });
        await s.create(labelled("again", { case: "again" }), dataOf);
        await s.create(labelled("alone", { case: "alone" }), dataOf);
      },
      async "a mutation cannot change what the URL does not"(s) {
        const decide = () =>
          patching(add("/status/reason", "ByWebhook"), add("/spec/activeDeadlineSeconds", 99));
        await s.create(pod("a"));
        await s.create(pod("b"));
        await mutating(s, { name: "both", rules: [rule(["pods", "pods/status"], ["UPDATE"])], decide });
        const pick = ({ spec, status }) => [spec.activeDeadlineSeconds, status.reason];
        await s.patch("pods", "a", { metadata: { annotations: { a: "1" } } }, { pick });
        await s.patch("pods", "b/status", { status: { message: "m" } }, { pick });
      },
      async "a failed call blocks the write unless it is ignored"(s) {
        const failing = () => ({ status: 500, body: "out of order" });
        await eachCase(s, validating, {
          fails: { handle: failing },
          ignored: { handle: failing, failurePolicy: "Ignore" },
          absent: { clientConfig: s.target.webhooks.clientConfig("/absent") },
          busy: { handle: () => ({ status: 503, body: "busy" }) },
          unserved: {
            clientConfig: { service: { namespace: s.namespace, name: "missing", path: "/check" } },
          },
          untrusted: { clientConfig: { url: s.target.webhooks.clientConfig("/untrusted").url } },
        });
      },
      async "a slow webhook times out"(s) {
        const slow = { timeoutSeconds: 1, decide: () => sleep(2500, { allowed: false }) };
        await eachCase(s, validating, { slow, ignored: { ...slow, failurePolicy: "Ignore" } });
      },
      async "a malformed answer is a failed call"(s) {
        await eachCase(s, mutating, {
          uid: { decide: () => ({ uid: "other" }) },
          empty: { handle: ({ body: { apiVersion, kind } }) => ({ body: { apiVersion, kind } }) },
          untyped: {
            handle: ({ body }) => ({ body: { response: { uid: body.request.uid, allowed: true } } }),
          },
          patch: { decide: () => ({ ...patching(add("/data/b", "2")), patchType: undefined }) },
          type: { decide: () => ({ patchType: "JSONPatch" }) },
          beta: {
            admissionReviewVersions: ["v1beta1"],
            handle: () => ({ body: { response: { allowed: true } } }),
          },
        });
        await eachCase(s, validating, { validates: { decide: () => patching(add("/data/b", "2")) } });
      },
      async "a patch that does not apply fails even if failures are ignored"(s) {
        const decide = () => patching(add("/no/such", "2"));
        await mutating(s, {
          ...forCase("bad"),
          failurePolicy: "Ignore",
          rules: [rule(["configmaps"], ["CREATE", "DELETE"])],
          decide,
        });
        const { status, body } = await s.client.send(
          "POST",
          s.path("configMaps"),
          labelled("bad", { case: "bad" }),
        );
        s.addStep(`${status} ${body.reason}`);
        await s.create(labelled("later", {}));
        await s.patch("configMaps", "later", { metadata: { labels: { case: "bad" } } });
        await s.remove("configMaps", "later");
      },
      async "an object selector matches the old labels or the new"(s) {
        await s.create(labelled("guarded", { case: "guard" }));
        await s.create(labelled("free", {}));
        await validating(s, {
          ...forCase("guard"),
          rules: [rule(["configmaps"], ["UPDATE", "DELETE"])],
          decide: deny(),
        });
        await s.patch("configMaps", "guarded", { metadata: { labels: null } });
        await s.patch("configMaps", "free", { metadata: { labels: { case: "guard" } } });
        await s.remove("configMaps", "guarded");
        await s.remove("configMaps", "free");
      },
      async "a namespace selector reads a namespace's own labels"(s) {
        const name = `${s.namespace}-other`;
        const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": name } };
        const rules = [rule(["*"], ["CREATE"], { scope: "Cluster" })];
        const objectSelector = { matchLabels: { for: s.namespace } };
        await mutating(s, {
          name: "namespaces",
          rules,
          namespaceSelector,
          objectSelector,
          decide: (request) => deny({ message: show(outline(request)) })(),
        });
        const labels = objectSelector.matchLabels;
        await s.create(object("namespaces", name, {}, { labels }), DRY_RUN);
        await s.create(object("namespaces", `${name}2`, {}, { labels }), DRY_RUN);
        await s.create(object("nodes", name, {}, { labels }), DRY_RUN);
        await s.create(labelled("a", labels));
      },
      async "match conditions narrow a webhook, and their errors follow its failure policy"(s) {
        const when = (...expressions) => ({
          decide: deny(),
          matchConditions: expressions.map((expression, at) => ({ name: `c${at}`, expression })),
        });
        await eachCase(s, validating, {
          holds: when("object.data.a == '1'", "request.operation == 'CREATE' && oldObject == null"),
          fails: when("object.data.a == '1'", "request.dryRun"),
          errs: when("object.data.b == '1'"),
          outvoted: when("object.data.b == '1'", "false"),
          ignored: { ...when("object.data.b == '1'"), failurePolicy: "Ignore" },
          allowed: when("authorizer.requestResource.check('delete').allowed()"),
          refused: when(
            "authorizer.serviceAccount('default', 'nobody').group('').resource('secrets').check('list').allowed()",
          ),
        });
      },
      async "subresources are matched by name, and show their own kinds"(s) {
        await s.create(pod("a"));
        await s.create(workload("deployments", { replicas: 0 }));
        const rules = [
          rule(["deployments/scale"], ["*"], APPS),
          rule(["pods/eviction", "pods/binding", "pods/status"], ["*"]),
        ];
        await validating(s, reporting(s, "sub", rules, outline));
        await s.patch("deployments", "web/scale?dryRun=All", { spec: { replicas: 1 } });
        await s.patch("pods", "a", { metadata: { annotations: { a: "1" } } });
        await s.patch("pods", "a/status", { status: { message: "m" } });
        await s.send("POST", s.path("pods", "a/binding?dryRun=All"), {
          metadata: { name: "a" },
          target: { name: "n" },
        });
        await s.evict("a");
      },
      async "a webhook can change a Scale"(s) {
        await s.create(workload("replicaSets", { replicas: 0 }));
        await mutating(s, {
          name: "cap",
          rules: [rule(["*/scale"], ["UPDATE"], APPS)],
          decide: () => patching(add("/spec/replicas", 2)),
        });
        await s.patch(
          "replicaSets",
          "web/scale?dryRun=All",
          { spec: { replicas: 9 } },
          { pick: ({ spec }) => spec },
        );
      },
      async "exec, attach and port-forward are the operation CONNECT"(s) {
        await s.create(pod("a"));
        const decide = ({ operation, object: options, kind }) =>
          deny({ message: show([operation, kind, options]) })();
        await validating(s, {
          name: "connect",
          rules: [rule(["pods/*"], ["CONNECT"])],
          objectSelector: {},
          decide,
        });
        for (const url of [
          "exec?command=ls&command=-l&stdout=true&container=c",
          "attach?stdin=true&tty=true",
          "portforward?ports=80",
          "proxy/x/y",
        ]) {
          await s.send("POST", s.path("pods", `a/${url}`));
        }
      },
      async "Equivalent converts to the version of the rule, and Exact does not match"(s) {
        const rules = [rule(["horizontalpodautoscalers"], ["CREATE"], { apiGroups: ["autoscaling"] })];
        const describe = (request) => [outline(request), request.object.spec];
        await validating(
          s,
          reporting(s, "equivalent", rules, describe),
          reporting(s, "exact", rules, describe, { matchPolicy: "Exact" }),
        );
        await mutating(s, {
          name: "raise",
          rules,
          decide: () => patching(add("/spec/targetCPUUtilizationPercentage", 70)),
        });
        const spec = {
          scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
          maxReplicas: 3,
        };
        await s.create(object("horizontalPodAutoscalers", "web", { spec }), {
          ...DRY_RUN,
          pick: (made) => made.spec.metrics,
        });
      },
      async "a bad configuration is refused, and a good one gets its defaults"(s) {
        const good = {
          name: "a.example.com",
          clientConfig: { service: { namespace: "a", name: "b" } },
          sideEffects: "None",
          admissionReviewVersions: ["v1"],
        };
        const variants = [
          { rules: [rule()] },
          {
            name: "short.name",
            sideEffects: undefined,
            admissionReviewVersions: undefined,
            clientConfig: {},
          },
          {
            sideEffects: "Some",
            failurePolicy: "Maybe",
            matchPolicy: "Near",
            timeoutSeconds: 31,
            reinvocationPolicy: "Always",
          },
          { admissionReviewVersions: ["v2", "v2"] },
          { clientConfig: { url: "http://me@example.com/a?b=c#d" } },
          { clientConfig: { service: { port: 0, path: "a//B" } } },
          {
            rules: [
              {},
              rule(["*", "pods"], ["*", "GET"], {
                apiGroups: ["*", "apps"],
                apiVersions: [""],
                scope: "All",
              }),
            ],
          },
          { rules: [rule(["*/*", "pods/*", "pods/log"])] },
          { objectSelector: { matchExpressions: [{ key: "a", operator: "In" }] } },
          { matchConditions: [{ name: "a", expression: "1" }, { name: "a", expression: "params.a" }, {}] },
        ];
        for (const variant of variants) {
          const webhooks = [{ ...good, ...variant }];
          await s.create(object("mutatingWebhookConfigurations", s.namespace, { webhooks }), {
            ...DRY_RUN,
            pick: (made) => made.webhooks,
          });
        }
        await s.create(
          object("validatingWebhookConfigurations", s.namespace, { webhooks: [good, good] }),
          DRY_RUN,
        );
      },
      async "a conversion webhook serves each version from one stored object"(s) {
        const widget = await widgets(s, [SIZE_V1, SIZE_V2], convertedBy(s, converting(renameSize)));
        await widget.create("a", { parts: 3 }, "v2");
        await widget.read("a");
        await widget.create("b", { size: 1 });
        await widget.patch("b", { parts: 5 }, "v2");
        await s.send("GET", widget.path("v2"), undefined, {
          pick: ({ items }) => items.map(({ apiVersion, spec }) => [apiVersion, spec]),
        });
        const rules = [rule(["widgets"], ["CREATE"], { apiGroups: [groupOf(s)], apiVersions: ["v2"] })];
        await mutating(s, {
          name: "double",
          rules,
          decide: ({ object: { spec } }) => patching(add("/spec/parts", spec.parts * 2)),
        });
        await widget.create("c", { size: 4 });
      },
      async "a failing conversion webhook blocks only the other versions"(s) {
        const failed = reviewing(() => ({ result: { status: "Failure", message: "cannot convert" } }));
        const widget = await widgets(s, [SIZE_V1, SIZE_V2], convertedBy(s, failed));
        await widget.create("a", { parts: 3 }, "v2");
        await widget.create("b", { size: 1 });
        await widget.read("b", "v2");
        await widget.read("b");
        for (const conversion of [
          { strategy: "Webhook" },
          { ...convertedBy(s).conversion, strategy: "None" },
        ]) {
          await s.send(
            "POST",
            `${s.path("customResourceDefinitions")}?dryRun=All`,
            definitionWith(s, [SIZE_V1], { conversion }),
          );
        }
      },
    },
  ),
  ...group(
    { callsBack: true, follow: ["replicaSets", "pods"], trace: [] },
    {
      async "a controller's pods are mutated, and its failures are reported"(s) {
        const onPods = { rules: [rule(["pods"])] };
        await mutating(s, {
          ...onPods,
          name: "label",
          decide: () => patching(add("/metadata/labels/seen", "yes")),
        });
        await s.create(workload("replicaSets", { replicas: 1 }));
        s.addStep(show((await s.activePods(1))[0].metadata.labels));
        await validating(s, { ...onPods, name: "down", handle: () => ({ status: 500, body: "down" }) });
        await s.patch("replicaSets", "web", { spec: { replicas: 2 } });
        await s.untilCondition("replicaSets", "web", "ReplicaFailure");
        await s.untilEvent("FailedCreate");
        await s.read("replicaSets", "web", ({ status }) =>
          status.conditions.map(({ reason, message }) => [reason, message]),
        );
      },
    },
  ),
  ...group(
    { callsBack: true, runsPods: true },
    {
      async "a Service with no endpoints refuses the connection"(s) {
        await s.create(service({ ports: [{ port: 443 }] }));
        await validating(s, {
          name: "unserved",
          clientConfig: { service: { namespace: s.namespace, name: "web" } },
          timeoutSeconds: 2,
          rules: [rule(["secrets"])],
        });
        const refusal = async () =>
          (await s.client.send("POST", s.path("secrets"), object("secrets", "a"))).body.message;
        await s.until(async () => (await refusal()).includes("refused"));
        s.addStep(await refusal());
      },
    },
  ),
];

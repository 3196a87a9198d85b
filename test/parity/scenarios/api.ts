import { group } from "../harness/run-scenario.ts";
import { configMap, jobSpec, object, pod, unscheduled, requesting, service, workload } from "./objects.ts";

const data = { pick: (body) => body.data };
const names = { pick: ({ items }) => items.map(({ metadata }) => metadata.name) };
const spec = { pick: (body) => body.spec };
const generation = { pick: ({ metadata }) => metadata.generation };

export default group(
  {},
  {
    async "missing objects and paths"(s) {
      await s.read("deployments", "absent");
      await s.patch("pods", "absent", {});
      await s.remove("services", "absent");
      await s.send("PUT", s.path("configMaps", "absent"), configMap("absent"));
      await s.send("POST", "/api/v1/namespaces/absent/configmaps", configMap("a"));
      await s.send("GET", "/apis/apps/v1/widgets");
    },
    async "a name is taken once"(s) {
      await s.create(configMap("a"));
      await s.create(configMap("a"));
      await s.create(configMap(undefined, {}, { generateName: "a-" }), {
        pick: (body) => body.metadata.name,
      });
      await s.create(configMap(undefined));
    },
    async "a stale update conflicts"(s) {
      const first = await s.create(configMap("a"));
      await s.patch("configMaps", "a", { data: { a: "2" } });
      await s.send("PUT", s.path("configMaps", "a"), first);
      await s.send("PUT", s.path("configMaps", "a"), configMap("a", { a: "3" }), data);
    },
    async "the body must agree with the path"(s) {
      await s.create(configMap("a"));
      await s.send("PUT", s.path("configMaps", "a"), configMap("b"));
      await s.create(configMap("c", {}, { namespace: "other" }));
      await s.send("POST", s.path("configMaps"), "a=1", { type: "text/plain" });
    },
    async "deletion checks its preconditions"(s) {
      const { metadata } = await s.create(configMap("a"));
      await s.remove("configMaps", "a", { preconditions: { uid: "another" } });
      await s.remove("configMaps", "a", { propagationPolicy: "Sideways" });
      await s.remove("configMaps", "a", { preconditions: { uid: metadata.uid } });
    },
    async "a dry run stores nothing"(s) {
      await s.create(configMap("a"), { query: "?dryRun=All", ...data });
      await s.read("configMaps", "a");
      await s.create(configMap("a"), { query: "?dryRun=Some" });
    },
    async "unknown fields warn or fail"(s) {
      for (const level of ["Warn", "Strict", "Ignore"]) {
        await s.create(
          { ...configMap(level.toLowerCase()), colour: "red" },
          { query: `?fieldValidation=${level}` },
        );
      }
    },
    async "label and field selectors"(s) {
      for (const tier of ["a", "b", "c"]) await s.create(pod(tier, unscheduled(), { labels: { tier } }));
      const queries = ["labelSelector=tier+in+(a,c)", "labelSelector=tier!=a", "labelSelector=!tier"];
      for (const query of [...queries, "fieldSelector=metadata.name=b", "fieldSelector=spec.colour=red"]) {
        await s.send("GET", `${s.path("pods")}?${query}`, undefined, names);
      }
    },
    async "lists come in pages"(s) {
      for (const name of ["c", "a", "b"]) await s.create(pod(name));
      const first = await s.client.sendOrThrow("GET", `${s.path("pods")}?limit=2`);
      const rest = await s.client.sendOrThrow(
        "GET",
        `${s.path("pods")}?limit=2&continue=${first.metadata.continue}`,
      );
      s.addStep(`${names.pick(first)} and ${first.metadata.remainingItemCount} more: ${names.pick(rest)}`);
    },
    async "a read from the future is told to try again"(s) {
      const { status, headers } = await s.client.send(
        "GET",
        `${s.path("pods")}?resourceVersion=999999999999`,
      );
      s.addStep(`${status}, retry after ${headers["retry-after"]}`);
    },
    async "a collection is deleted by label"(s) {
      for (const tier of ["a", "b"]) await s.create(pod(tier, unscheduled(), { labels: { tier } }));
      await s.send("DELETE", `${s.path("pods")}?labelSelector=tier=a`);
      await s.send("GET", s.path("pods"), undefined, names);
    },
    async "merge and JSON patches"(s) {
      await s.create(configMap("a", { a: "1", b: "2" }));
      await s.patch("configMaps", "a", { data: { a: null, c: "3" } }, data);
      await s.patch("configMaps", "a", [{ op: "move", from: "/data/b", path: "/data/d" }], {
        type: "json",
        ...data,
      });
      await s.patch("configMaps", "a", [{ op: "test", path: "/data/c", value: "4" }], { type: "json" });
    },
    async "a strategic patch merges lists by key"(s) {
      await s.create(
        workload("deployments", { replicas: 0 }, unscheduled({ env: [{ name: "A", value: "1" }] })),
      );
      const options = { type: "strategic", pick: (body) => body.spec.template.spec.containers[0].env };
      for (const variable of [
        { name: "B", value: "2" },
        { name: "A", $patch: "delete" },
      ]) {
        const containers = [{ name: "app", env: [variable] }];
        await s.patch("deployments", "web", { spec: { template: { spec: { containers } } } }, options);
      }
    },
    async "server-side apply tracks owners"(s) {
      const apply = (query, values) =>
        s.patch("configMaps", `a?fieldManager=${query}`, configMap("a", values), { type: "apply", ...data });
      await apply("one", { a: "1", b: "1" });
      await apply("two", { a: "2" });
      await apply("two&force=true", { a: "2" });
      await apply("one", {});
      await s.read("configMaps", "a", ({ metadata }) =>
        Object.fromEntries(metadata.managedFields.map((entry) => [entry.manager, entry.fieldsV1])),
      );
    },
    async "only the spec raises the generation"(s) {
      await s.create(workload("replicaSets", { replicas: 0 }), generation);
      await s.patch("replicaSets", "web", { metadata: { labels: { a: "b" } } }, generation);
      await s.patch(
        "replicaSets",
        "web",
        { status: { replicas: 9 } },
        { pick: (body) => body.status.replicas },
      );
      await s.patch("replicaSets", "web", { spec: { minReadySeconds: 1 } }, generation);
    },
    async "the scale subresource"(s) {
      await s.create(workload("deployments", { replicas: 0 }));
      await s.read("deployments", "web/scale", (body) => [body.kind, body.spec, body.status]);
      await s.patch("deployments", "web/scale", { spec: { replicas: -1 } });
    },
    async "immutable data stays"(s) {
      await s.create({ ...configMap("a"), immutable: true });
      await s.patch("configMaps", "a", { data: { a: "2" } });
      await s.patch("configMaps", "a", { immutable: false });
    },
    async "a Secret's stringData and type"(s) {
      await s.create(object("secrets", "a", { stringData: { a: "b" } }), {
        pick: (body) => [body.type, body.data],
      });
      await s.patch("secrets", "a", { type: "kubernetes.io/tls" });
    },
    async "a pod's defaults"(s) {
      await s.create(
        pod("a", { schedulerName: "nobody", containers: [{ name: "app", image: "busybox" }] }),
        spec,
      );
    },
    async "requests and limits decide the class"(s) {
      const both = { cpu: "0.1", memory: "0.5Gi" };
      const pick = (body) => [body.status.qosClass, body.spec.containers[0].resources];
      await s.create(pod("a", unscheduled(requesting(undefined, both))), { pick });
      await s.create(pod("b", unscheduled(requesting(both))), { pick });
      await s.create(pod("c", unscheduled(requesting({ cpu: "2" }, both))));
    },
    async "workloads' defaults"(s) {
      const options = { query: "?dryRun=All", pick: (body) => ({ ...body.spec, template: undefined }) };
      for (const plural of ["deployments", "statefulSets", "daemonSets"])
        await s.create(workload(plural), options);
      await s.create(object("jobs", "web", { spec: jobSpec() }), options);
    },
    async "a Service keeps its address"(s) {
      await s.create(service(), spec);
      await s.patch("services", "web", { spec: { clusterIP: "None", clusterIPs: ["None"] } });
      await s.create(service({ clusterIP: "None", type: "NodePort" }, "headless"));
    },
    async "a node port is given once"(s) {
      const ports = [{ port: 80, nodePort: 30_071 }];
      await s.create(service({ type: "NodePort", ports }), spec);
      await s.create(service({ type: "NodePort", ports }, "second"));
      await s.patch("services", "web", { spec: { type: "ClusterIP" } }, spec);
    },
    async "admission refuses pods under the name they were sent with"(s) {
      for (const missing of [{ priorityClassName: "absent" }, { serviceAccountName: "absent" }]) {
        await s.create(pod("named", unscheduled({}, missing)));
        await s.create(pod(undefined, unscheduled({}, missing), { generateName: "web-" }));
      }
    },
    async "a namespace being deleted takes nothing new"(s) {
      await s.create(configMap("held", {}, { finalizers: ["example.com/hold"] }));
      s.cleanUpWith("PATCH", s.path("configMaps", "held"), { metadata: { finalizers: null } });
      await s.send("DELETE", `/api/v1/namespaces/${s.namespace}`, undefined, {
        pick: (body) => body.status.phase,
      });
      const probe = (name) => s.client.send("POST", `${s.path("configMaps")}?dryRun=All`, configMap(name));
      await s.until(async () => (await probe("a")).status === 403);
      await s.create(configMap("a"));
      await s.create(configMap(undefined, {}, { generateName: "a-" }));
      await s.send("DELETE", "/api/v1/namespaces/kube-system?dryRun=All");
    },
  },
);

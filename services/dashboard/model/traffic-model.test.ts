import { expect, test } from "vitest";
import { anIngress } from "#ingress/ingress.fixtures";
import { aPod, storedObject } from "#kube/objects.fixtures";
import { endpointSlices, services, statefulSets } from "#kube/resources";
import { PageModel } from "./page-model.ts";
import { ingressSummary, serviceSummary, sliceSummary } from "./service-summaries.ts";
import { podSummary, statefulSetSummary } from "./summaries.ts";
import { TrafficModel } from "./traffic-model.ts";

const NAMES = ["web", "api", "db"];
const podIp = (name) => `10.244.1.${2 + NAMES.indexOf(name)}`;
const clusterIp = (name) => `10.96.1.${2 + NAMES.indexOf(name)}`;
const short = (key) =>
  key.replaceAll("/default", "").replaceAll("StatefulSet", "sts").replaceAll("Service", "svc");

/** Three StatefulSets of one pod, each with a Service. A variable of web names api. `specs` change the Services. */
function aCluster({ specs = {}, withoutEndpoints = [], replicas = 1, hasKernelRules = true } = {}) {
  const model = new PageModel();
  const traffic = new TrafficModel(model, { hasKernelRules, hasPrivateNetwork: hasKernelRules });
  for (const name of NAMES) {
    const labels = { app: name };
    const env = name === "web" ? [{ name: "API", value: "http://api:80" }] : [];
    const template = { metadata: { labels }, spec: { containers: [{ env }] } };
    model.setOwner(
      undefined,
      statefulSetSummary(storedObject(statefulSets, name, { spec: { replicas, template } })),
    );
    const pod = aPod(`${name}-0`, {
      metadata: { ownerReferences: [{ kind: "StatefulSet", name, controller: true }] },
      spec: { nodeName: "node-1" },
      status: { phase: "Running", podIP: podIp(name), conditions: [{ type: "Ready", status: "True" }] },
    });
    model.setPod(undefined, podSummary(pod));
    const spec = { selector: labels, clusterIP: clusterIp(name), ports: [{ port: 80 }], ...specs[name] };
    traffic.setService(undefined, serviceSummary(storedObject(services, name, { spec })));
    const slice = storedObject(endpointSlices, name, {
      metadata: { labels: { "kubernetes.io/service-name": name } },
      endpoints: withoutEndpoints.includes(name)
        ? null
        : [{ targetRef: { kind: "Pod", uid: pod.metadata.uid } }],
    });
    traffic.setSlice(undefined, sliceSummary(slice));
  }
  model.setListed();
  model.changes();
  const compute = (nowMs = 0, more = {}) => {
    const { services, links, ...rest } = traffic.compute({
      nowMs,
      loads: [],
      rules: [],
      downComponents: [],
      ...more,
    });
    const byShortKey = (rows) => Object.fromEntries([...rows].map(([key, row]) => [short(key), row]));
    return { services: byShortKey(services), links: byShortKey(links), ...rest };
  };
  const report = (atMs, ...calls) => traffic.addCalls("proxy", { overMs: 2000, calls }, atMs);
  return { model, traffic, compute, report };
}

const call = (from, to, more) => ({
  from: podIp(from),
  to: clusterIp(to),
  podIp: podIp(to),
  count: 20,
  failures: {},
  open: 0,
  ...more,
});

test("a link that only a variable gives is not counted until the proxy has reported, and is then quiet", () => {
  const { compute, report } = aCluster();
  expect(compute().links["sts/web>svc/api"]).toMatchObject({ basis: "settings", label: "not counted" });
  report(0);
  expect(compute().links["sts/web>svc/api"]).toMatchObject({ label: "quiet", health: { tone: "idle" } });
  expect(compute(5000).links["sts/web>svc/api"].label).toBe("not counted");
});

test("connections make a link that is never called healthy, and that stays for a while without them", () => {
  const { compute, report } = aCluster();
  report(0, call("api", "db"));
  report(2000, call("api", "db", { count: 0, open: 3 }), call("api", "db", { from: "10.244.1.99" }));
  const { links } = compute(2000);
  expect(links["sts/api>svc/db"]).toMatchObject({
    label: "5 conn/s",
    health: { tone: "busy" },
    flows: [{ source: "kernel", perSecond: 5, open: 3 }],
    faultTargets: { target: "svc/db", from: "sts/api" },
  });
  expect(links["svc/db>sts/db"].flows).toMatchObject([{ perSecond: 5 }]);
  expect(compute(60_000).links["sts/api>svc/db"]).toMatchObject({ flows: [], lastSeenMs: 2000 });
  expect(compute(16 * 60_000).links["sts/api>svc/db"]).toBeUndefined();
});

test("a call to a pod's own address counts for a headless Service only if the caller names that", () => {
  const { compute, report } = aCluster({ specs: { api: { clusterIP: "None" }, db: { clusterIP: "None" } } });
  compute();
  report(
    0,
    call("web", "api", { to: podIp("api") }),
    call("web", "db", { to: podIp("db"), failures: { timeout: 5 } }),
  );
  const { links } = compute();
  expect(links["sts/web>svc/api"].label).toBe("10 conn/s");
  expect(links["sts/web>sts/db"].health).toEqual({
    tone: "bad",
    text: "25% of connections fail",
    cause: "No answer in time",
  });
});

test.each([
  [{ specs: { api: { selector: { app: "aip" } } } }, "bad", "Its selector app=aip matches no pod"],
  [{}, "bad", "api has no running pod"],
  [{ replicas: 0 }, "warn", "api wants no pods"],
])("a Service with no endpoints says why, and a link to it is broken: %j", (settings, tone, cause) => {
  const { services, links } = aCluster({ ...settings, withoutEndpoints: ["api"] }).compute();
  expect(services["svc/api"].health).toEqual({ tone, text: "No endpoints", cause });
  expect(links["sts/web>svc/api"]).toMatchObject({ label: "no endpoint", health: { tone: "bad" } });
});

test("a Service is broken while a ready endpoint is hung, and so is the Ingress that leads to it", () => {
  const { model, traffic, compute } = aCluster();
  traffic.setService(
    undefined,
    ingressSummary(anIngress("shop", ["shop.test/ Prefix web", "shop.test/old Prefix gone"])),
  );
  expect(compute().services).toMatchObject({
    "svc/web": { health: { tone: "good" } },
    "svc/gone": { isMissing: true },
    "Ingress/shop": { health: { tone: "bad", text: "svc/gone: does not exist" } },
  });
  model.setContainerFacts(new Map([["uid-web-0", { injected: ["hang"] }]]));
  expect(compute().services["Ingress/shop"].health.text).toBe("svc/web: 1 of 1 endpoint cannot answer");
});

test("without kernel rules, Services are down with the proxy, and a link cannot be broken", () => {
  const { services, links, note } = aCluster({ hasKernelRules: false }).compute(0, {
    downComponents: ["proxy"],
  });
  expect(services["svc/api"].health.text).toBe("Its proxy is down");
  expect(links["sts/web>svc/api"]).toMatchObject({ label: "not counted", faultTargets: undefined });
  expect(note).toContain("the pod that makes a connection is not known");
});

test.each([
  [{ target: "svc/api", from: "sts/web" }, ["sts/web>svc/api"]],
  [{ target: "sts/web", from: "pod/api-0" }, ["sts/web>svc/api"]],
  [{ target: "sts/api" }, ["svc/api>sts/api", "sts/web>svc/api"]],
  [{ target: "svc/db", from: "sts/web" }, ["sts/web>svc/db"]],
  [{ target: "dns" }, []],
])("a delay of %j is drawn on %j", ({ target, from }, struck) => {
  const rule = { id: 1, enforcer: "traffic", verb: "delay", target, amount: 200, options: { from } };
  const { links } = aCluster().compute(0, { rules: [rule] });
  expect(Object.keys(links).filter((key) => links[key].label === "delay 200ms")).toEqual(struck);
});

test("a load's link has the failures of the last seconds with their cause, and warns of requests that wait", () => {
  const { compute } = aCluster();
  const at = (seconds, ok, failed, sent = ok + failed) => {
    const totals = {
      sent,
      ok,
      failed,
      failuresByCause: { refused: failed },
      pods: [{ pod: "web-0", requests: ok + failed }],
    };
    const load = {
      id: "a",
      namespace: "default",
      service: "web",
      ratePerSecond: 10,
      durationMs: 60_000,
      elapsedMs: 1000 * seconds,
    };
    return compute(1000 * seconds, { loads: [{ ...load, ...totals }] });
  };
  expect(at(0, 0, 0).loads).toMatchObject([{ rate: 10, namespace: "default", health: { tone: "busy" } }]);
  const { loads, links } = at(2, 15, 5);
  expect(loads[0].health).toEqual({
    tone: "bad",
    text: "25% of requests fail",
    cause: "The pod is not listening",
  });
  expect(links["svc/web>sts/web"].flows).toMatchObject([{ source: "load", perSecond: 10 }]);
  at(5, 45, 5);
  expect(at(8, 75, 5).loads[0].health).toEqual({
    tone: "good",
    text: "10 requests a second, and none fails",
  });
  expect(at(10, 75, 5, 100).loads[0].health).toMatchObject({
    tone: "warn",
    text: "20 requests wait for an answer",
  });
});

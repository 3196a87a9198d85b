import { describe, expect, test } from "vitest";
import { ObjectCache } from "#component/object-cache";
import { aNode, CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { endpoints, endpointSlices, services } from "#kube/resources";
import { indexByLabels, indexBySelector } from "../shared/indexes.ts";
import { created, deleted, runningPod, stepsOf, written } from "../shared/plans.fixtures.ts";
import { podSelectorOf } from "./backends.ts";
import { planEndpoints } from "./legacy.ts";
import { planMirror } from "./mirroring.ts";
import { planSlices } from "./slices.ts";

const aService = (spec = {}, name = "web") =>
  storedObject(services, name, {
    spec: { selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080, protocol: "TCP" }], ...spec },
  });
const node = aNode("node-1", { metadata: { labels: { "topology.kubernetes.io/zone": "a" } } });
const nodeNamed = (name) => (name === "node-1" ? node : undefined);
const plan = (pods, { service = aService(), slices = [] } = {}) =>
  planSlices({ service, pods, slices, nodeNamed });
const store = (resource, drafts) => drafts.map((draft, i) => storedObject(resource, `s${i}`, draft));
const manyPods = (count) => Array.from({ length: count }, (_, i) => runningPod(`p${i}`));
const terminating = { metadata: { deletionTimestamp: CREATED_AT } };

describe("EndpointSlices", () => {
  test.each([
    ["a ready pod", {}, {}, [[true, true, false]]],
    ["an unready pod", { ready: false }, {}, [[false, false, false]]],
    ["a terminating pod", terminating, {}, [[false, true, true]]],
    [
      "an unready pod, published anyway",
      { ready: false },
      { publishNotReadyAddresses: true },
      [[true, false, false]],
    ],
    ["a pod with no address", { status: { podIP: undefined } }, {}, []],
    ["a finished pod", { status: { phase: "Succeeded" } }, {}, []],
    ["a pod whose node is gone", { spec: { nodeName: "gone" } }, {}, []],
  ])("show %s", (_name, pod, spec, want) => {
    const [slice] = created(plan([runningPod("a", pod)], { service: aService(spec) }));
    expect(slice.endpoints.map(({ conditions: c }) => [c.ready, c.serving, c.terminating])).toEqual(want);
  });

  test("say where a pod is, and give its hostname only under its subdomain", () => {
    const pods = ["web", "other"].map((subdomain) =>
      runningPod(subdomain, { spec: { hostname: "h", subdomain } }),
    );
    const [slice] = created(plan(pods, { service: aService({ trafficDistribution: "PreferClose" }) }));
    expect(slice.endpoints).toMatchObject([
      { hostname: "h", zone: "a", nodeName: "node-1", hints: { forZones: [{ name: "a" }] } },
      { hostname: undefined },
    ]);
  });

  test("resolve a named port for each pod", () => {
    const serving = (name, containerPort) =>
      runningPod(`p${containerPort}`, { spec: { containers: [{ ports: [{ name, containerPort }] }] } });
    const service = aService({ ports: [{ port: 80, targetPort: "http", protocol: "TCP" }] });
    const slices = created(plan([serving("http", 1), serving("http", 2), serving("admin", 3)], { service }));
    expect(slices.map(({ ports }) => ports?.[0].port)).toEqual([1, 2, undefined]);
  });

  test("hold 100 endpoints each, and a change rewrites one", () => {
    const pods = manyPods(250);
    const slices = store(endpointSlices, created(plan(pods)));
    const sizesWritten = (next) =>
      stepsOf(plan(next, { slices })).map(({ object }) => object.endpoints.length);
    expect(slices.map((slice) => slice.endpoints.length)).toEqual([100, 100, 50]);
    expect(sizesWritten(pods.toReversed())).toEqual([]);
    expect(sizesWritten([...pods, runningPod("new")])).toEqual([51]);
    expect(sizesWritten([...pods.slice(1), runningPod("new")])).toEqual([100]);
    expect(deleted(plan(pods.slice(0, 200), { slices }))).toEqual(["s2"]);
  });

  test("keep one empty slice for a Service with no pods, and reuse it", () => {
    const slices = store(endpointSlices, created(plan([]))).map((slice) => ({
      ...slice,
      endpoints: null,
      ports: null,
    }));
    expect(plan([], { slices }).actions).toEqual([]);
    expect(stepsOf(plan(manyPods(1), { slices }))).toMatchObject([
      { type: "update", object: { ports: [{ port: 8080 }] } },
    ]);
  });

  test.each([{ selector: undefined }, { type: "ExternalName" }])("are not made for %j", (spec) => {
    expect(plan(manyPods(1), { service: aService(spec) }).actions).toEqual([]);
  });

  test("find pods and Services through their labels, within a namespace", () => {
    const [pods, all] = [new ObjectCache(), new ObjectCache()];
    const [podsMatching, servicesOf] = [indexByLabels(pods, () => true), indexBySelector(all, podSelectorOf)];
    const canary = runningPod("canary", { metadata: { labels: { app: "web", track: "canary" } } });
    for (const pod of [canary, runningPod("stable"), runningPod("far", { metadata: { namespace: "far" } })])
      pods.put(pod.metadata.name, pod);
    all.put("web", aService());
    all.put("canary", aService({ selector: { track: "canary", app: "web" } }, "canary"));
    const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();
    expect(pods.list().map((pod) => names(servicesOf(pod)))).toEqual([["canary", "web"], ["web"], []]);
    expect(all.list().map((service) => names(podsMatching("default", podSelectorOf(service))))).toEqual([
      ["canary", "stable"],
      ["canary"],
    ]);
  });
});

describe("Endpoints", () => {
  const legacy = (observed) =>
    planEndpoints({ service: aService(), serviceWasDeleted: false, pods: [], ...observed });
  const usersOwn = storedObject(endpoints, "web", {
    subsets: [
      { addresses: [{ ip: "192.0.2.1" }], notReadyAddresses: [{ ip: "192.0.2.2" }], ports: [{ port: 5432 }] },
    ],
  });

  test("split ready from unready pods, omit terminating ones, and then rest", () => {
    const pods = [runningPod("a"), runningPod("b", { ready: false }), runningPod("c", terminating)];
    const [stored] = store(endpoints, created(legacy({ pods })));
    expect(stored.subsets).toMatchObject([
      {
        addresses: [{ targetRef: { name: "a" } }],
        notReadyAddresses: [{ targetRef: { name: "b" } }],
        ports: [{ port: 8080 }],
      },
    ]);
    expect(legacy({ pods, stored }).actions).toEqual([]);
    expect(written(legacy({ stored }))[0].subsets).toBeUndefined();
    expect(deleted(legacy({ service: undefined, stored }))).toEqual(["web"]);
  });

  test("are cut at 1,000 addresses, and say so", () => {
    const [{ metadata, subsets }] = created(legacy({ pods: manyPods(1001) }));
    expect(subsets[0].addresses).toHaveLength(1000);
    expect(metadata.annotations).toEqual({ "endpoints.kubernetes.io/over-capacity": "truncated" });
  });

  test.each([
    [false, []],
    [true, ["web"]],
  ])("of a user's go only with their Service (deleted: %s)", (serviceWasDeleted, want) => {
    expect(deleted(legacy({ service: undefined, stored: usersOwn, serviceWasDeleted }))).toEqual(want);
  });

  test("of a user's are mirrored while the Service has no selector", () => {
    const observed = { service: aService({ selector: undefined }), source: usersOwn, slices: [] };
    const slices = store(endpointSlices, created(planMirror(observed)));
    expect(slices).toMatchObject([
      {
        ports: [{ port: 5432 }],
        endpoints: [
          { addresses: ["192.0.2.1"], conditions: { ready: true } },
          { conditions: { ready: false } },
        ],
      },
    ]);
    expect(planMirror({ ...observed, slices }).actions).toEqual([]);
    expect(deleted(planMirror({ ...observed, slices, service: aService() }))).toEqual(["s0"]);
  });
});

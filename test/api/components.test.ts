import { describe, expect, test } from "vitest";
import {
  configMaps,
  leases,
  nodes,
  podMetrics,
  podDisruptionBudgets,
  pods,
  servedResources,
} from "#kube/resources";
import { NodeUsage } from "#proto/node";
import { usageSubject } from "#protocol/names/subjects";
import { nameOf, pod, webContainer } from "../support/objects.ts";
import { waitFor } from "../support/wait.ts";
import { useControlPlane } from "./control-plane.ts";

const named = (name, namespace = "default") => ({ metadata: { namespace, name } });
const podOn = (nodeName, name) => {
  const { metadata, spec } = pod(name, webContainer(), { nodeName });
  return { metadata: { ...metadata, namespace: "default" }, spec };
};

describe("the components' API", () => {
  const plane = useControlPlane();

  test("an agent's feed holds only its node's pods, from their binding on", async () => {
    const [{ api }, { informers }] = [plane.connect(), plane.connect()];
    await api.create(pods, podOn("n1", "early"));
    await api.create(pods, podOn("n2", "other"));
    const own = informers.of(pods, { node: "n1" });
    await own.synced;
    const { metadata } = await api.create(pods, podOn(undefined, "late"));
    await api.createSubresource(pods, metadata, "binding", {
      metadata: { name: "late" },
      target: { name: "n1" },
    });
    await api.delete(pods, named("early").metadata, { gracePeriodSeconds: 0 });
    await waitFor("the feed", () => own.keys().join() === "default/late");
  });

  test("an eviction is refused until its budget has been counted", async () => {
    const { api } = plane.connect();
    const draft = podOn("n3", "guarded");
    const { metadata } = await api.create(pods, draft);
    await api.patch(pods, metadata, { status: { phase: "Running" } }, { subresource: "status" });
    const spec = { minAvailable: 0, selector: { matchLabels: metadata.labels } };
    const budget = await api.create(podDisruptionBudgets, { ...named("guard"), spec });
    const evict = () => api.createSubresource(pods, metadata, "eviction", { metadata: draft.metadata });
    await expect(evict()).rejects.toMatchObject({ code: 429, details: { retryAfterSeconds: 10 } });

    const status = { ...budget.status, observedGeneration: 1, disruptionsAllowed: 1 };
    await api.updateStatus(podDisruptionBudgets, { ...budget, status });
    await evict();
    expect((await api.get(pods, metadata)).metadata.deletionTimestamp).toBeDefined();
    expect((await api.get(podDisruptionBudgets, budget.metadata)).status.disruptedPods).toHaveProperty(
      "guarded",
    );
  });

  test("an object too large for the bus still arrives", async () => {
    const [{ api }, { informers }] = [plane.connect(), plane.connect()];
    const informer = informers.of(configMaps);
    await informer.synced;
    const metadata = { ...named("large").metadata, annotations: { pad: "x".repeat(200_000) } };
    await api.create(configMaps, { metadata, data: { pad: "x".repeat(1_000_000) } });
    expect((await waitFor("the object", () => informer.get(metadata))).data.pad).toHaveLength(1_000_000);
  });

  test("a list longer than one message arrives whole, or as metadata alone", async () => {
    const { api } = plane.connect();
    await plane.namespace("long");
    const [names, data] = [["a", "b", "c", "d", "e"], { text: "x".repeat(1e6) }];
    await Promise.all(names.map((name) => api.create(configMaps, { ...named(name, "long"), data })));
    const sizes = (objects) => objects.map((object) => [nameOf(object), object.data?.text.length]);
    expect(sizes(await api.list(configMaps, { namespace: "long" }))).toEqual(
      names.map((name) => [name, 1e6]),
    );
    expect(sizes(await api.listMetadata(configMaps, { namespace: "long" }))).toEqual(
      names.map((name) => [name, undefined]),
    );
  });

  test("each stored resource is listed as served once", async () => {
    const served = await plane.connect().api.list(servedResources);
    expect(served.filter(({ kind }) => kind === "Event" || kind === "HorizontalPodAutoscaler")).toMatchObject(
      [{ id: "events" }, { apiVersion: "autoscaling/v2", subresources: ["status"] }],
    );
  });

  test("samples on the bus become pod metrics, selected by the pods' labels", async () => {
    const { api, bus } = plane.connect();
    await api.create(nodes, { metadata: { name: "measured" } });
    const created = await Promise.all(
      ["busy", "idle"].map((name) => api.create(pods, podOn("measured", name))),
    );
    const startMs = Date.now();
    const [measured, ...others] = await waitFor("two samples", async () => {
      const sampledAtMs = Date.now();
      const cpuSeconds = (sampledAtMs - startMs) / 4000;
      const containers = created.map(({ metadata: { uid } }) => ({
        id: uid,
        podUid: uid,
        name: "app",
        cpuSeconds,
      }));
      bus.publish(
        usageSubject("measured"),
        NodeUsage.encode({ node: "measured", sampledAtMs, containers }).finish(),
      );
      const items = await api.list(podMetrics, { namespace: "default", labelSelector: "app=busy" });
      return items.length > 0 && items;
    });
    expect([nameOf(measured), measured.containers[0].usage.cpu, others]).toEqual(["busy", "250m", []]);
  });

  test("informers follow on while the bus is down, and after the server has restarted", async () => {
    const [{ api }, { informers }] = [plane.connect(), plane.connect()];
    const informer = informers.of(configMaps);
    await informer.synced;
    await plane.processes.bus.kill();
    const { metadata } = await api.create(configMaps, named("no-bus"));
    await waitFor("the creation", () => informer.get(metadata));

    await plane.processes.server.kill();
    await Promise.all([plane.start("bus"), plane.start("server")]);
    await api.delete(configMaps, metadata);
    await waitFor("the deletion", () => !informer.get(metadata));
    const [gone] = await plane.watch("/api/v1/configmaps?watch=true&resourceVersion=2", 1);
    expect(gone).toMatchObject({ type: "ERROR", object: { code: 410 } });
  });
});

describe.each(["etcd-store", "etcd"])("on %s", (storeKind) => {
  const plane = useControlPlane(storeKind);
  const path = "/api/v1/namespaces/default/configmaps";
  const isReady = async () => (await plane.call("GET", "/readyz")).status === 200;
  const unavailable = { code: 503, message: expect.stringContaining("the cluster's store is unavailable") };

  test("a write lands only during its own term", async () => {
    const { api } = plane.connect();
    const as = (holder, term) => api.fenced({ lease: "boss", holder, term });
    const fenced = { reason: "Fenced" };
    await expect(as("a", 0).create(configMaps, named("too-early"))).rejects.toMatchObject(fenced);

    const { metadata } = await api.create(leases, {
      ...named("boss", "kube-system"),
      spec: { holderIdentity: "a" },
    });
    const setLease = (spec) => api.patch(leases, metadata, { spec });
    await setLease({ renewTime: "2026-01-01T00:00:00.000000Z" });
    const owned = await as("a", 0).create(configMaps, named("owned"));

    await setLease({ holderIdentity: "b", leaseTransitions: 1 });
    await expect(as("a", 0).delete(configMaps, owned.metadata)).rejects.toMatchObject(fenced);
    await as("b", 1).patch(configMaps, owned.metadata, { data: { by: "b" } });

    await setLease({ holderIdentity: "a", leaseTransitions: 2 });
    await expect(
      as("a", 0).update(configMaps, { ...owned, metadata: named("owned").metadata }),
    ).rejects.toMatchObject(fenced);
    await api.delete(leases, metadata);
    await expect(as("a", 2).delete(configMaps, owned.metadata)).rejects.toMatchObject(fenced);
    expect((await api.get(configMaps, owned.metadata)).data).toEqual({ by: "b" });
  });

  test("a dead store gives 503, and an open watch goes on when it is back", async () => {
    const events = await plane.watch(
      `${path}?watch=true&fieldSelector=metadata.name=after-death`,
      1,
      async () => {
        await plane.processes.store.kill();
        expect((await plane.call("POST", path, named("refused"))).body).toMatchObject(unavailable);
        expect((await plane.call("GET", path)).body).toMatchObject(unavailable);
        expect((await plane.call("GET", `${path}?resourceVersion=0`)).status).toBe(200);
        expect([await isReady(), (await plane.call("GET", "/livez")).status]).toEqual([false, 200]);

        await plane.start("store");
        await waitFor("readiness", isReady);
        await plane.call("POST", path, named("after-death"));
      },
    );
    expect(events).toMatchObject([{ type: "ADDED", object: named("after-death") }]);
    expect((await plane.call("GET", `${path}/refused`)).status).toBe(404);
  });

  test("a frozen store gives 503 in bounded time, and writes resume when it wakes", async () => {
    plane.processes.store.child.kill("SIGSTOP");
    const { body } = await plane.call("POST", path, named("in-doubt"));
    plane.processes.store.child.kill("SIGCONT");
    expect(body).toMatchObject(unavailable);
    await waitFor("readiness", isReady);
    expect((await plane.call("POST", path, named("after-freeze"))).status).toBe(201);
  });

  test("every acknowledged write outlives a kill of the store and the server", async () => {
    const { api } = plane.connect();
    const acknowledged = [];
    const writer = async (id) => {
      for (let i = 0; ; i++) acknowledged.push(nameOf(await api.create(configMaps, named(`w${id}-${i}`))));
    };
    const writers = Promise.allSettled(Array.from({ length: 32 }, (_, id) => writer(id)));
    // More than one page of the cache's first read.
    await waitFor("writes", () => acknowledged.length > 600);
    await plane.processes.store.kill();
    await writers;
    await plane.processes.server.kill();
    await Promise.all([plane.start("server"), plane.start("store")]);

    const stored = new Set((await plane.call("GET", path)).body.items.map(nameOf));
    expect(acknowledged.filter((name) => !stored.has(name))).toEqual([]);
  });
});

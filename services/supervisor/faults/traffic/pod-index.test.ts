import { EventEmitter, on } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { PodIndex } from "./pod-index.ts";

let version = 0;
const metadataOf = (name, more) => ({
  namespace: "default",
  name,
  uid: name,
  resourceVersion: `${++version}`,
  ...more,
});
const aPod = (name, podIP, { spec = {}, ...metadata } = {}) => ({
  metadata: metadataOf(name, { labels: { app: "web" }, ...metadata }),
  spec,
  status: { podIP },
});
const ofDeployment = (name) => ({
  labels: { app: "web", "pod-template-hash": "5d" },
  ownerReferences: [{ kind: "ReplicaSet", name: `${name}-5d`, controller: true }],
});
const aService = (selector) => ({ metadata: metadataOf("web"), spec: { selector } });

async function follow(...pods) {
  const [clock, events, stop] = [new FakeClock(), new EventEmitter(), new AbortController()];
  onTestFinished(() => stop.abort());
  const api = {
    listing: async ({ kind }) => ({
      items: kind === "Pod" ? pods : [aService({ app: "web" })],
      metadata: { resourceVersion: "0" },
    }),
    async *watch({ kind }, _version, signal) {
      for await (const [event] of on(events, kind, { signal })) yield event;
    },
  };
  const index = new PodIndex(() => {});
  await index.follow(api, { clock, signal: stop.signal });
  return {
    index,
    namesOf: (target) => index.podsOf(target).map(({ name }) => name),
    async emit(kind, type, object) {
      events.emit(kind, { type, object });
      await clock.advance(0);
    },
  };
}

test("a workload means its own pods, and a Service those that it selects now", async () => {
  const { namesOf, emit } = await follow(
    aPod("web-1", "10.244.1.2", ofDeployment("web")),
    aPod("canary-1", "10.244.1.3", ofDeployment("web-canary")),
    aPod("on-host", "10.200.0.11", { spec: { hostNetwork: true } }),
    aPod("hollow", "10.128.0.2"),
    aPod("green", "10.244.1.4", { labels: { app: "green" } }),
  );
  expect(["deploy/web", "svc/web", "shop/svc/web"].map(namesOf)).toEqual([
    ["web-1"],
    ["web-1", "canary-1"],
    [],
  ]);
  await emit("Service", "MODIFIED", aService({ app: "green" }));
  expect(namesOf("svc/web")).toEqual(["green"]);
});

test("a deleted pod keeps its faults until another has its address, whatever the API says late", async () => {
  const { index, namesOf, emit } = await follow(aPod("old", "10.244.1.2"));
  await emit("Pod", "DELETED", aPod("old", "10.244.1.2"));
  expect(index.podsOf("svc/web")).toMatchObject([{ name: "old", hasEnded: true }]);

  index.announce(metadataOf("other", { labels: { app: "other" } }), "10.244.1.2");
  await emit("Pod", "ADDED", aPod("earlier", "10.244.1.2"));
  expect([namesOf("svc/web"), namesOf("pod/other")]).toEqual([[], ["other"]]);
});

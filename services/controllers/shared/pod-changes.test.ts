import { expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { ObjectCache } from "#component/object-cache";
import { aPod } from "#kube/objects.fixtures";
import { BATCH_PERIOD, MAX_UNBATCHED_PODS, PodChanges } from "./pod-changes.ts";

const ownedBy = (uid) => ({ ownerReferences: [{ uid, controller: true }] });
const READY = { conditions: [{ type: "Ready", status: "True" }] };

/** A controller with this many pods starting, besides `p`, which has the given status. */
function withStarting(count, status = {}) {
  const [clock, pods, heard] = [new FakeClock(), new ObjectCache(), []];
  const put = (name, { metadata, status: own } = {}) =>
    pods.put(
      name,
      aPod(name, { metadata: { uid: name, generation: 1, ...ownedBy("set"), ...metadata }, status: own }),
    );
  for (let number = 0; number < count; number++) put(`other-${number}`);
  put("p", { status });
  PodChanges.of(pods, clock).onChange(({ key }) => heard.push(key));
  return { clock, pods, heard, put };
}

test("pods that get ready among many come in one batch, and the last ones at once", async () => {
  const { clock, heard, put } = withStarting(MAX_UNBATCHED_PODS + 2);
  put("p", { status: READY });
  await clock.advance(BATCH_PERIOD.ms - 1);
  put("other-0", { status: READY });
  expect(heard).toEqual([]);
  await clock.advance(1);
  expect(heard).toEqual(["p", "other-0"]);
  put("other-1", { status: READY });
  expect(heard).toEqual(["p", "other-0", "other-1"]);
});

test.each([
  ["stops being ready", READY, {}],
  ["fails", {}, { status: { phase: "Failed" } }],
  ["terminates", {}, { metadata: { deletionTimestamp: "2026-01-01T00:00:00Z" } }],
  ["is relabelled", {}, { metadata: { labels: { app: "other" } } }],
  ["is edited", {}, { metadata: { generation: 2 } }],
  ["is released", {}, { metadata: { ownerReferences: [] } }],
  ["changes its address", { podIP: "10.0.0.1" }, { status: { podIP: "10.0.0.2" } }],
])("a pod that %s is never held back", (_name, before, after) => {
  const { heard, put } = withStarting(MAX_UNBATCHED_PODS + 2, before);
  put("p", after);
  expect(heard).toEqual(["p"]);
});

test("nor is a new pod, a deleted one, or another controller's", () => {
  const { pods, heard, put } = withStarting(MAX_UNBATCHED_PODS + 2);
  put("new");
  pods.remove("p");
  put("alone", { metadata: ownedBy("small") });
  put("alone", { metadata: ownedBy("small"), status: READY });
  expect(heard).toEqual(["new", "p", "alone", "alone"]);
});

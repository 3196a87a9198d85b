import { expect, test, vi } from "vitest";
import { deferred, outcomeOf } from "#base/deps.fixtures";
import { FakeClock } from "#base/fake-clock";
import { ApiError } from "#kube/api-error";
import { pods } from "#kube/resources";
import { Verb } from "#proto/api";
import { ApiClient } from "./api-client.ts";

const web = { namespace: "demo", name: "web" };
const reply = (code, body) => ({ code, revision: 7, body: Buffer.from(JSON.stringify(body)) });
const settle = () => new FakeClock().advance(0);

function clientAnswering(answer = async () => ({ ...reply(200, {}), items: [] })) {
  const caughtUp = deferred();
  const caches = { reach: vi.fn(() => caughtUp.promise), refresh: vi.fn(() => caughtUp.promise) };
  const send = vi.fn(answer);
  return { api: new ApiClient({ send }, { caches }), send, caches, caughtUp };
}

test.each([
  [
    "create",
    (api) => api.create(pods, { metadata: web }),
    { verb: Verb.CREATE, namespace: "demo", body: { apiVersion: "v1", kind: "Pod", metadata: web } },
  ],
  [
    "updateStatus",
    (api) => api.updateStatus(pods, { metadata: web }),
    { verb: Verb.UPDATE, ...web, subresource: "status", body: { metadata: web } },
  ],
  [
    "patch",
    (api) => api.patch(pods, web, [], { type: "json" }),
    { verb: Verb.PATCH, ...web, patchType: "application/json-patch+json", body: [] },
  ],
  [
    "delete",
    (api) => api.delete(pods, web, { gracePeriodSeconds: 0 }),
    { verb: Verb.DELETE, ...web, body: { gracePeriodSeconds: 0 } },
  ],
])("%s carries the fence, and through direct() waits for no cache", async (_name, write, want) => {
  const { api, send } = clientAnswering();
  const fence = { lease: "hpa", holder: "a", term: 2 };
  await write(api.fenced(fence).direct());
  const [request] = send.mock.lastCall;
  expect({ ...request, body: JSON.parse(request.body) }).toEqual({ resource: "pods", fence, ...want });
});

test("a write settles only once the caches reach its revision, but a read at once", async () => {
  const { api, caches, caughtUp } = clientAnswering();
  const write = outcomeOf(api.fenced({ term: 1 }).create(pods, { metadata: web }));
  expect(await api.list(pods)).toEqual([]);
  await settle();
  expect([write.state, caches.reach.mock.calls]).toEqual(["pending", [["pods", 7]]]);
  caughtUp.resolve();
  await settle();
  expect(write.state).toBe("resolved");
});

test.each([
  ["a lost reply", () => Promise.reject(new ApiError(503, "ServiceUnavailable", "gone")), 503, "pending"],
  ["a server's time-out", async () => reply(504, { code: 504, reason: "Timeout" }), 504, "pending"],
  ["a refusal", async () => reply(409, { code: 409, reason: "Conflict" }), 409, "rejected"],
])(
  "only a write that may have landed waits for a refresh before it fails: %s",
  async (_name, answer, code, state) => {
    const { api, caughtUp } = clientAnswering(answer);
    const write = outcomeOf(api.create(pods, { metadata: web }));
    await settle();
    expect(write.state).toBe(state);
    caughtUp.resolve();
    await settle();
    expect(write.error).toBeInstanceOf(ApiError);
    expect(write.error.code).toBe(code);
  },
);

test("a write returns the informers' copy of its result if they have that, and else parses the reply", async () => {
  const { api, caches, caughtUp } = clientAnswering(async () => ({
    ...reply(200, { from: "reply" }),
    key: "demo/web",
  }));
  caughtUp.resolve();
  caches.find = vi.fn().mockReturnValueOnce({ from: "cache" });
  expect(await api.updateStatus(pods, { metadata: web })).toEqual({ from: "cache" });
  expect(await api.updateStatus(pods, { metadata: web })).toEqual({ from: "reply" });
  expect(caches.find).toHaveBeenCalledWith("pods", "demo/web", 7);
});

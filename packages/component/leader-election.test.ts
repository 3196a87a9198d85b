import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { outcomeOf, testDeps } from "#base/deps.fixtures";
import { ApiError } from "#kube/api-error";
import { holderIdentityOf } from "#protocol/names/component-names";
import { Candidate } from "./leader-election.ts";

/** Sets up a stored Lease, and candidates whose `link` to it can be "up", "refused", "silent" or "replies lost". */
function election(speed = 1) {
  const deps = testDeps();
  const { clock } = deps;
  clock.setSpeed(speed);
  const store = { lease: undefined, revision: 0 };
  const save = (spec) => (store.lease = { metadata: { resourceVersion: String(++store.revision) }, spec });
  const refuse = (code, reason) => {
    throw new ApiError(code, reason, reason);
  };
  const get = () => store.lease ?? refuse(404, "NotFound");
  const create = ({ spec }) => (store.lease ? refuse(409, "AlreadyExists") : save(spec));
  const update = ({ metadata, spec }) =>
    get().metadata.resourceVersion === metadata.resourceVersion ? save(spec) : refuse(409, "Conflict");

  function join(identity, link = "up", isFirst = false) {
    const member = { link, onStandby: vi.fn(), leading: false };
    const over = (verb) => async (_resource, body) => {
      if (member.link === "silent") await new Promise(() => {});
      if (member.link === "refused") refuse(503, "ServiceUnavailable");
      const answer = verb(body);
      return member.link === "replies lost" && verb !== get ? refuse(503, "ServiceUnavailable") : answer;
    };
    const api = { get: over(get), create: over(create), update: over(update) };
    const candidate = new Candidate(api, "scheduler", identity, deps, isFirst);
    member.term = outcomeOf(
      candidate.acquire(member.onStandby).then(async (fence) => {
        Object.assign(member, { fence, leading: true, electedAtMs: clock.now().epochMs });
        await candidate.hold();
        Object.assign(member, { leading: false, deposedAtMs: clock.now().epochMs });
      }),
    );
    return member;
  }
  return { clock, store, save, join };
}

test("of two that start together, one leads and keeps renewing", async () => {
  const { clock, store, join } = election();
  const [a, b] = [join("a"), join("b")];
  await clock.advance(60_000);
  expect([a.leading, b.leading]).toEqual([true, false]);
  expect(a.fence).toEqual({ lease: "scheduler", holder: "a", term: 0 });
  expect(b.onStandby).toHaveBeenCalled();
  expect(store.lease.spec).toMatchObject({
    leaseDurationSeconds: 15,
    acquireTime: "2026-01-01T00:00:00.000000Z",
    renewTime: "2026-01-01T00:01:00.000000Z",
  });
});

test.each([
  { speed: 1, link: "refused", deposedMs: 12_000, electedMs: 16_000 },
  { speed: 1, link: "silent", deposedMs: 12_000, electedMs: 16_000 },
  { speed: 100, link: "silent", deposedMs: 5500, electedMs: 6000 },
])(
  "at speed $speed a leader whose link is $link gives way",
  async ({ speed, link, deposedMs, electedMs }) => {
    const { clock, join } = election(speed);
    const a = join("a");
    await clock.advance(0);
    a.link = link;
    const b = join("b");
    await clock.advance(20_000);
    expect([a.deposedAtMs - a.electedAtMs, b.electedAtMs - a.electedAtMs]).toEqual([deposedMs, electedMs]);
    expect(b.fence.term).toBe(1);
  },
);

test.each(["refused", "replies lost"])(
  "a leader keeps its Lease through 8 s of a link that is %s",
  async (link) => {
    const { clock, join } = election();
    const [a, b] = [join("a"), join("b")];
    await clock.advance(1000);
    a.link = link;
    await clock.advance(8000);
    a.link = "up";
    await clock.advance(30_000);
    expect([a.leading, b.leading]).toEqual([true, false]);
  },
);

test("a candidate whose winning reply was lost leads without waiting out its own Lease", async () => {
  const { clock, join } = election();
  const a = join("a", "replies lost");
  await clock.advance(0);
  a.link = "up";
  await clock.advance(2000);
  expect(a.fence).toEqual({ lease: "scheduler", holder: "a", term: 0 });
});

test.each([
  ["deleted", ({ store }) => (store.lease = undefined)],
  ["emptied", ({ store, save }) => save({ ...store.lease.spec, holderIdentity: "" })],
  ["given to another", ({ store, save }) => save({ ...store.lease.spec, holderIdentity: "z" })],
])("a leader steps down, rather than stay on fenced, when its Lease is %s", async (_name, tamper) => {
  const world = election();
  world.save({ leaseTransitions: 3 });
  const a = world.join("a");
  await world.clock.advance(1000);
  expect(a.fence.term).toBe(4);
  tamper(world);
  await world.clock.advance(4000);
  expect(a.term.state).toBe("resolved");
});

describe("the first candidate of a kept cluster", () => {
  const [EARLIER, STANDBY] = [1, 2].map((number) => holderIdentityOf(`scheduler/${number}`, "0".repeat(36)));

  test("takes the Lease of an earlier replica at once, in a new term", async () => {
    const { clock, save, join } = election();
    save({ holderIdentity: EARLIER, leaseTransitions: 3 });
    const a = join("a", "up", true);
    await clock.advance(0);
    expect(a.fence).toEqual({ lease: "scheduler", holder: "a", term: 4 });
  });

  test("waits for another program's Lease to run out", async () => {
    const { clock, save, join } = election();
    save({ holderIdentity: "laptop_1" });
    const a = join("a", "up", true);
    await clock.advance(14_000);
    expect(a.leading).toBe(false);
    await clock.advance(2000);
    expect(a.leading).toBe(true);
  });

  test("leaves the Lease to a replica that took it after the first look", async () => {
    const { clock, save, join } = election();
    save({ holderIdentity: "laptop_1" });
    const a = join("a", "up", true);
    await clock.advance(1000);
    save({ holderIdentity: STANDBY });
    await clock.advance(14_000);
    expect(a.leading).toBe(false);
  });
});

test("two never lead at once, whatever their links and the speed do", async () => {
  const link = fc.constantFrom("up", "refused", "silent", "replies lost");
  const step = fc.tuple(fc.nat(2), link, fc.constantFrom(1, 2, 3, 30), fc.nat(15_000));
  const property = fc.asyncProperty(fc.array(step, { minLength: 3, maxLength: 8 }), async (script) => {
    const { clock, join } = election();
    const members = ["a", "b", "c"].map((identity) => join(identity));
    await clock.advance(0);
    for (const [who, state, speed, ms] of script) {
      members[who].link = state;
      clock.setSpeed(speed);
      await clock.advance(ms);
    }
    const leaders = members.filter(({ fence }) => fence).sort((a, b) => a.fence.term - b.fence.term);
    for (const [i, next] of leaders.slice(1).entries()) {
      expect(leaders[i].deposedAtMs).toBeLessThanOrEqual(next.electedAtMs);
      expect(leaders[i].fence.term).toBeLessThan(next.fence.term);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

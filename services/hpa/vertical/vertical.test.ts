import { describe, expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { aPod } from "#kube/objects.fixtures";
import { conflictBetween, controllingVpaOf } from "#kube/vertical/autoscaler";
import { sizedResources, sizingsOf } from "#kube/vertical/sizing";
import { ago, anHpa, averageValue, queueAt, times } from "../hpa.fixtures.ts";
import { recommend } from "./recommend.ts";
import { planUpdates } from "./updates.ts";

const ownedBy = (kind, name) => ({ ownerReferences: [{ kind, name, uid: name, controller: true }] });
const member = (name, { resources = { requests: { cpu: "100m" } }, ...status } = {}) =>
  aPod(name, {
    metadata: ownedBy("ReplicaSet", "web-1"),
    spec: { containers: [{ name: "app", resources }] },
    status: { phase: "Running", startTime: ago(60), ...status },
  });
const killedAfter = (seconds) => ({
  containerStatuses: [
    {
      name: "app",
      lastState: { terminated: { reason: "OOMKilled", startedAt: ago(seconds), finishedAt: ago(0) } },
    },
  ],
});
const policy = (rest) => ({ resourcePolicy: { containerPolicies: [{ containerName: "*", ...rest }] } });
const RECOMMENDED = {
  containerName: "app",
  lowerBound: { cpu: "150m" },
  target: { cpu: "200m" },
  upperBound: { cpu: "400m" },
};
const aVpa = (spec, metadata) => ({
  metadata: { name: "web", ...metadata },
  spec: { targetRef: { kind: "Deployment", name: "web" }, ...spec },
  status: { recommendation: { containerRecommendations: [RECOMMENDED] } },
});

describe("recommendations", () => {
  function recommending(spec, minimum = { cpuMillis: 1, memoryBytes: 1 }) {
    const clock = new FakeClock();
    const vpa = { ...aVpa(spec), status: undefined };
    let histories;
    const pass = async (usage, pods = [member("a")], minutes = 1) => {
      await clock.advance(minutes * 60_000);
      const metrics = new Map(usage ? [["a", { containers: [{ name: "app", usage }] }]] : []);
      ({ histories, status: vpa.status } = recommend(
        { vpa, pods, metrics, minimum },
        histories,
        clock.now(),
      ));
      return vpa.status.recommendation.containerRecommendations[0];
    };
    return { vpa, pass };
  }
  const using = (cpu, memory = "100M") => ({ cpu, memory });

  test("are a bucket's upper edge plus 15%, with no bounds to speak of at first", async () => {
    expect(await recommending().pass(using("100m"))).toMatchObject({
      target: { cpu: "126m", memory: "126805489" },
      lowerBound: { cpu: "1m" },
      upperBound: { cpu: "100G" },
    });
  });

  test("take CPU's 90th percentile and memory's peak, and narrow with time", async () => {
    const { pass } = recommending();
    await pass(using("900m"));
    let last;
    for (let hour = 0; hour < 24; hour++) last = await pass(using("100m", "5M"), undefined, 60);
    expect(last).toMatchObject({
      target: { cpu: "126m", memory: "126805489" },
      lowerBound: { cpu: "125m" },
      upperBound: { cpu: "252m" },
    });
  });

  test("forget old usage", async () => {
    const { pass } = recommending();
    await pass(using("900m", "900M"));
    expect((await pass(using("100m"), undefined, 5 * 1440)).target).toEqual({
      cpu: "126m",
      memory: "126805489",
    });
  });

  test.each([
    ["100Mi, which adds 100Mi", "100Mi", 200 * 2 ** 20],
    ["1000Mi, which adds a fifth", "1000Mi", 1200 * 2 ** 20],
  ])("count an OOM kill once, at a request of %s", async (_, memory, needed) => {
    const { pass } = recommending();
    const killed = (size) => [member("a", { resources: { requests: { memory: size } }, ...killedAfter(5) })];
    const { target } = await pass(undefined, killed(memory));
    expect(Number(target.memory) / needed).toSatisfy((ratio) => ratio > 1.15 && ratio < 1.27);
    expect((await pass(undefined, killed(target.memory))).target).toEqual(target);
  });

  test("keep to the minimum and the policy", async () => {
    const minimum = { cpuMillis: 25, memoryBytes: 250 * 2 ** 20 };
    expect((await recommending({}, minimum).pass(using("1m"))).target).toEqual({
      cpu: "25m",
      memory: "250Mi",
    });
    const capped = await recommending(
      policy({ controlledResources: ["cpu"], maxAllowed: { cpu: "50m" } }),
    ).pass(using("100m"));
    expect([capped.target, capped.uncappedTarget]).toEqual([{ cpu: "50m" }, { cpu: "126m" }]);
    expect(await recommending(policy({ mode: "Off" })).pass(using("100m"))).toBeUndefined();
  });

  test("say when no pod matches, and outlast the pods", async () => {
    const { vpa, pass } = recommending();
    const conditions = () => vpa.status.conditions.map(({ type, status }) => `${type} ${status}`);
    await pass(undefined, []);
    expect(conditions()).toEqual(["NoPodsMatched True", "RecommendationProvided False"]);
    await pass(using("100m"));
    expect(conditions()).toEqual(["RecommendationProvided True"]);
    expect((await pass(undefined, [])).target.cpu).toBe("126m");
  });
});

const cpu = (request, limit) => ({ requests: { cpu: request }, ...(limit && { limits: { cpu: limit } }) });
const range = (limits) => [{ spec: { limits: [{ type: "Container", ...limits }] } }];

test.each([
  ["a container with no request", {}, {}, [], cpu("200m")],
  ["a limit, in proportion", cpu("100m", "300m"), {}, [], cpu("200m", "600m")],
  [
    "requests only, up to the limit",
    cpu("100m", "150m"),
    policy({ controlledValues: "RequestsOnly" }),
    [],
    cpu("150m", "150m"),
  ],
  [
    "within a LimitRange's maximum",
    cpu("100m", "300m"),
    {},
    range({ max: { cpu: "450m" } }),
    cpu("150m", "450m"),
  ],
  ["within a LimitRange's minimum", cpu("300m"), {}, range({ min: { cpu: "250m" } }), cpu("250m")],
  [
    "nothing that is not controlled",
    cpu("100m"),
    policy({ controlledResources: ["memory"] }),
    [],
    cpu("100m"),
  ],
])("sizes %s", (_, resources, spec, limitRanges, want) => {
  const pod = member("a", { resources });
  expect(sizedResources(pod.spec.containers[0], sizingsOf(aVpa(spec), pod, limitRanges))).toEqual(want);
});

const inBounds = { resources: cpu("160m") };
const resizing = (type, reason, seconds) => ({
  resources: cpu("200m"),
  conditions: [{ type, status: "True", reason, lastTransitionTime: ago(seconds) }],
});
const IN_PLACE = { updateMode: "InPlaceOrRecreate" };
const onlyDown = {
  evictionRequirements: [{ resources: ["cpu"], changeRequirement: "TargetLowerThanRequests" }],
};

// prettier-ignore
test.each([
  ["half of the pods below the bound", {}, times(4, {}), 4, ["evict 0", "evict 1"]],
  ["none while half are already gone", {}, times(2, {}), 4, []],
  ["those that must grow first", {}, [{ resources: cpu("4") }, {}], 2, ["evict 1"]],
  ["a Pending pod at no cost", {}, [{}, { phase: "Pending" }], 2, ["evict 1"]],
  ["no lone replica", {}, [{}], 1, []],
  ["a lone replica under minReplicas 1", { minReplicas: 1 }, [{}], 1, ["evict 0"]],
  ["none that is within the bounds", {}, times(2, inBounds), 2, []],
  ["one within them after 12 hours", {}, [inBounds, { ...inBounds, startTime: ago(43_200) }], 2, ["evict 1"]],
  ["one within them that soon ran out of memory", {}, [{ ...inBounds, ...killedAfter(600) }, { ...inBounds, ...killedAfter(599) }], 2, ["evict 1"]],
  ["none against the eviction requirements", onlyDown, times(2, {}), 2, []],
  ["none when Off", { updateMode: "Off" }, times(2, {}), 2, []],
  ["none when Initial", { updateMode: "Initial" }, times(2, {}), 2, []],
  ["in place", IN_PLACE, times(2, {}), 2, ["resize 0"]],
  ["none while a resize waits", IN_PLACE, [resizing("PodResizePending", "Deferred", 299), {}], 2, []],
  ["by eviction when it has waited five minutes", IN_PLACE, [resizing("PodResizePending", "Deferred", 300), inBounds], 2, ["evict 0"]],
  ["by eviction when it cannot fit", IN_PLACE, [resizing("PodResizePending", "Infeasible", 0), inBounds], 2, ["evict 0"]],
])("updates %s", (_, updatePolicy, described, wanted, want) => {
  const pods = described.map((options, index) => member(String(index), options));
  const controlled = { vpa: aVpa({ updatePolicy }), pods, limitRanges: [], replicas: new Map([["web-1", wanted]]) };
  expect(planUpdates(controlled, new FakeClock().now()).map(({ type, pod }) => `${type} ${pod.metadata.name}`)).toEqual(want);
});

test("a pod is controlled by the oldest autoscaler of its topmost controller that is not Off", () => {
  const all = [
    aVpa({}, { name: "young", creationTimestamp: ago(1) }),
    aVpa({}, { name: "old", creationTimestamp: ago(2) }),
    aVpa({ updatePolicy: { updateMode: "Off" } }, { name: "off", creationTimestamp: ago(3) }),
    aVpa({ targetRef: { kind: "ReplicaSet", name: "web-1" } }, { name: "set", creationTimestamp: ago(4) }),
  ];
  expect(
    controllingVpaOf(member("a"), all, () => ({ metadata: ownedBy("Deployment", "web") })).metadata.name,
  ).toBe("old");
});

test.each([
  ["both on CPU", {}, {}, true],
  ["memory against CPU", policy({ controlledResources: ["memory"] }), {}, false],
  ["one that is Off", { updatePolicy: { updateMode: "Off" } }, {}, false],
  ["an external metric", {}, { metrics: [queueAt(averageValue("1"))] }, false],
  ["another target", { targetRef: { kind: "Deployment", name: "db" } }, {}, false],
])("a conflict with an HPA: %s", (_, vertical, horizontal, want) => {
  expect(conflictBetween(aVpa(vertical), anHpa(horizontal)) !== undefined).toBe(want);
});

// How verdicts, advice and explanations treat faults on traffic. Pod `a` of web gets the load, and calls svc/db.
import { expect, test } from "vitest";
import { replicaSeries } from "#judge/availability";
import { judge } from "#judge/judge";
import { aRecordedLoad, aRecordedPod, aTimeline, WEB } from "#record/timeline.fixtures";
import { burstsOf } from "./bursts.ts";

const web = aRecordedPod("a", "n1", { 0: "ready" }, { profile: { requestNeeds: "db:5432" } });
const db = (states = { 0: "ready" }) => ({
  ...aRecordedPod("db-0", "n2", states),
  workload: "default/statefulset/db",
  services: ["default/service/db"],
});
const hit = (peer, target = "pod/db-0") => ({ peer, target, count: 40 });
const aRule = (hits, more = {}) => ({
  id: 1,
  enforcer: "traffic",
  verb: "delay",
  target: "svc/db",
  amount: 2000,
  options: {},
  fromMs: 5000,
  pods: ["pod/db-0"],
  hits,
  ...more,
});

test.each([
  [
    "a call",
    aRule([hit("pod/a")], { options: { from: "deploy/web" } }),
    "The pods need the link between deploy/web and svc/db, which had a fault",
  ],
  ["the load", aRule([hit("load", "pod/a")], { target: "svc/web" }), "The link to the pods had a fault"],
  [
    "a dependency's DNS",
    aRule([hit("pod/db-0", "dns")], { target: "dns" }),
    "The pods need DNS, which had a fault",
  ],
  ["another client", aRule([hit("pod/batch")]), "No recorded pod state, fault or event explains them"],
  [
    "a link since healed",
    aRule([hit("pod/a")], { toMs: 7000 }),
    "No recorded pod state, fault or event explains them",
  ],
])("time-outs during a fault that struck %s", (_name, rule, why) => {
  const timeline = aTimeline({ pods: [web, db()], rules: [rule], loads: [aRecordedLoad(20, { 10: 5 })] });
  const [burst] = burstsOf({ fromMs: 0, checks: [], timeline });
  expect(burst.why).toBe(why);
  expect(
    burst.evidence.some((line) => /^"delay .* by 2s.*", begun at 0:05, struck 40 packets between/.test(line)),
  ).toBe(!why.startsWith("No recorded"));
});

const NO_ERRORS = { type: "errorRate", atMost: 0 };
const NO_RESTARTS = { type: "restarts", atMost: 0 };
const probes = [hit("node-agent/n2")];

test.each([
  ["a call", NO_ERRORS, aRule([hit("pod/a")]), db(), undefined],
  ["no packet", NO_ERRORS, aRule([]), db(), '"delay svc/db by 2s" struck no packet'],
  ["no pod", NO_RESTARTS, aRule([], { pods: [] }), db(), "struck no pod"],
  ["nothing, in an earlier phase", NO_ERRORS, aRule([], { fromMs: 0, toMs: 1000 }), db(), undefined],
  ["only probes", NO_ERRORS, aRule(probes), db(), "only the packets of probes"],
  ["only probes, which are judged", NO_RESTARTS, aRule(probes), db(), undefined],
  ["only probes, which failed", NO_ERRORS, aRule(probes), db({ 0: "ready", 8: "unready" }), undefined],
])("a check that holds under a fault that struck %s", (_name, expectation, rule, dbPod, doubt) => {
  const timeline = aTimeline({ pods: [web, dbPod], rules: [rule], loads: [aRecordedLoad(20)] });
  const evaluation = judge(expectation, { timeline, window: { fromMs: 2000, toMs: 20_000 } });
  expect([evaluation.holds, evaluation.doubt]).toEqual([true, doubt && expect.stringContaining(doubt)]);
});

test.each([
  [{ verb: "partition" }, [1, 0, 1]],
  [{ verb: "drop", amount: 1 }, [1, 0, 1]],
  [{ verb: "drop", amount: 0.5 }, [1]],
  [{ verb: "partition", options: { from: "sts/db" } }, [1]],
])("under %j a ready pod is available %j", (fault, counts) => {
  const timeline = aTimeline(
    { pods: [web], rules: [aRule([], { pods: ["pod/a"], toMs: 9000, ...fault })] },
    [1],
  );
  expect(replicaSeries(timeline, WEB).map(({ available }) => available)).toEqual(counts);
});

test("a dependency that is cut off from everyone is not called hung", () => {
  const rules = [aRule([hit("pod/a")], { verb: "partition" })];
  const timeline = aTimeline({ pods: [web, db()], rules, loads: [aRecordedLoad(20, { 10: 5 })] });
  expect(burstsOf({ fromMs: 0, checks: [], timeline })[0].evidence).toEqual([
    expect.stringContaining("db-0 of statefulset/db was cut off by a fault on its traffic"),
    '"partition svc/db", begun at 0:05, struck 40 packets between pod/a and pod/db-0',
  ]);
});

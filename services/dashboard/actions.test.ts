import { expect, test } from "vitest";
import { outcomeOf, testDeps } from "#base/deps.fixtures";
import { aClusterAccess } from "#record/recorder/cluster.fixtures";
import { Actions } from "./actions.ts";
import { plainReason } from "./plain-reason.ts";

const never = () => new Promise(() => {});
const fault = (verb, target) => ({ type: "fault", verb, target });
const FROZEN_API = { api: { isReady: never } };

test.each([
  [fault("kill", "node/a"), {}, -1, "too late"],
  [fault("kill", "node/a"), { control: { status: never } }, 4000, "supervisor does not answer"],
  [{ type: "delete" }, FROZEN_API, 4000, "API server does not answer"],
  [fault("partition", "svc/db"), FROZEN_API, 4000, "API server does not answer"],
  [fault("heal", "svc/db"), FROZEN_API, 4000, undefined],
  [fault("resume", "api-server"), FROZEN_API, 4000, undefined],
])("%j is refused if it would wait for something: %#", async (action, calls, leftMs, refusal) => {
  const cluster = aClusterAccess(calls);
  const outcome = outcomeOf(
    new Actions(cluster, testDeps().log).admit(action, cluster.clock.monotonicMs() + leftMs),
  );
  await cluster.clock.advance(4000);
  expect(outcome).toMatchObject(
    refusal ? { error: { message: expect.stringContaining(refusal) } } : { state: "resolved" },
  );
});

test.each([
  ["cannot reach the API server: connect ECONNREFUSED 127.0.0.1:12001", "the API server does not answer"],
  [
    "lost contact with cluster a: 14 UNAVAILABLE: connect ECONNREFUSED",
    "the cluster's supervisor does not answer",
  ],
  [
    'Get "https://10.200.0.11:10250/containerLogs": connect EHOSTUNREACH',
    "the node or the component that has it does not answer",
  ],
  ["read ECONNRESET", "the connection to the cluster broke"],
  ["proxy cannot answer: it is paused", "proxy cannot answer: it is paused"],
])("the error %j reads as %j", (message, words) => expect(plainReason(new Error(message))).toBe(words));

import { afterAll, describe } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { CAN_HAVE_ID_RANGE } from "../support/unprivileged.ts";
import { serveWebhooks } from "../support/webhook-server.ts";
import { SCENARIOS } from "./scenarios/all.ts";
import { testScenarios } from "./suite.ts";

const webhooks = await serveWebhooks();
afterAll(webhooks.stop);

const runnable = SCENARIOS.filter(({ needsIdRange }) => CAN_HAVE_ID_RANGE || !needsIdRange);

describe("at speed 1", () =>
  testScenarios(useCluster({ hostPorts: [webhooks.port] }), runnable, { webhooks }));

// The same recordings: speed may change how long things take, and nothing else.
describe("at speed 20", () => {
  const timerDriven = SCENARIOS.filter(({ timers }) => timers === "cluster");
  testScenarios(useCluster({ speed: 20 }), timerDriven, { speed: 20 });
});

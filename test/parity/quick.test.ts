import { afterAll, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { serveWebhooks } from "../support/webhook-server.ts";
import { SCENARIOS } from "./scenarios/all.ts";
import { expectGeneratedToMatch, testScenarios } from "./suite.ts";

const isQuick = ({ runsPods, timers, alone }) => !runsPods && !timers && !alone;

const webhooks = await serveWebhooks();
afterAll(webhooks.stop);
const cluster = useCluster({ hostPorts: [webhooks.port] });

test("mutated manifests get Kubernetes' verdicts, messages and defaults", () =>
  expectGeneratedToMatch(cluster, "manifests"));

// These scenarios measure no time and mostly wait for quiet, so they all run at once.
testScenarios(cluster, SCENARIOS.filter(isQuick), { concurrency: Infinity, webhooks });

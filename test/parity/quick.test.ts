import { test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { SCENARIOS } from "./scenarios/all.ts";
import { expectGeneratedToMatch, testScenarios } from "./suite.ts";

const isQuick = ({ runsPods, timers, alone }) => !runsPods && !timers && !alone;

const cluster = useCluster();

test("mutated manifests get Kubernetes' verdicts, messages and defaults", () =>
  expectGeneratedToMatch(cluster, "manifests"));

// These scenarios measure no time and mostly wait for quiet, so they all run at once.
testScenarios(cluster, SCENARIOS.filter(isQuick), { concurrency: Infinity });

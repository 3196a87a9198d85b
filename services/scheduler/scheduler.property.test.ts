import fc from "fast-check";
import { expect, test } from "vitest";
import { isTerminating } from "#kube/meta";
import { podRequests } from "#kube/pod-resources";
import { node, pod } from "#scheduling/cluster.fixtures";
import {
  checkProperty,
  INTERLEAVING,
  pick,
  PROPERTY,
  scripts,
  step,
} from "../../simulator/stepped-cluster.fixtures.ts";
import { startScheduler } from "./scheduler.fixtures.ts";

const ROOM = { cpu: 2000, memory: 4 * 2 ** 30, pods: 4 };
const NODE_NAMES = ["a", "b"];
const nodes = NODE_NAMES.map((name) => node(name, { room: { pods: String(ROOM.pods) } }));

function createPod(cluster, choice) {
  const requests = { cpu: `${(choice % 16) * 100}m`, memory: `${(choice % 13) * 256}Mi` };
  return cluster.createPod(pod(`p${cluster.changes}`, { requests, priority: choice % 3 }));
}

const STEPS = [
  ...INTERLEAVING,
  step(12, createPod),
  step(4, (cluster, choice) => cluster.pods.length > 0 && cluster.removePod(pick(cluster.pods, choice))),
  step(10, (cluster, choice) => cluster.takeHeldWrite(choice)?.fail("refused")),
  step(1, (cluster) => cluster.advance(3000)),
];

const fit = (pods) =>
  pods.length <= ROOM.pods &&
  ["cpu", "memory"].every(
    (name) => pods.reduce((sum, { spec }) => sum + podRequests(spec)[name], 0) <= ROOM[name],
  );

test(
  "a node's requests never pass its allocatable, and in the end no pod waits that would fit",
  PROPERTY,
  async () => {
    const seen = { bound: 0, evicted: 0, waiting: 0 };
    await checkProperty(5, scripts(STEPS), fc.nat(), async (script, seed) => {
      const cluster = await startScheduler({ nodes, seed });
      const podsOn = (nodeName) => cluster.pods.filter(({ spec }) => spec.nodeName === nodeName);
      cluster.afterWrite = () => {
        for (const name of NODE_NAMES)
          if (!fit(podsOn(name))) throw new Error(`node ${name} is overcommitted`);
      };
      await cluster.play(script);
      // Too short for the five-minute retry to hide a missed wake-up.
      for (let round = 0; round < 4; round++) {
        await cluster.advance(10_000);
        for (const victim of cluster.pods.filter(isTerminating)) await cluster.removePod(victim);
      }

      const waiting = podsOn(undefined);
      expect(waiting.filter((pending) => NODE_NAMES.some((name) => fit([...podsOn(name), pending])))).toEqual(
        [],
      );
      seen.bound += cluster.bound.length;
      seen.evicted += cluster.evicted.length;
      seen.waiting += waiting.length;
      cluster.stop();
    });
    expect(Math.min(...Object.values(seen))).toBeGreaterThan(5);
  },
);

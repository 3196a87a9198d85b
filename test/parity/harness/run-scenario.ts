import { randomBytes } from "node:crypto";
import { nameOf } from "../../support/objects.ts";
import { waitFor } from "../../support/wait.ts";
import { Client } from "./client.ts";
import { ScenarioContext } from "./scenario-context.ts";

/**
 * Builds scenarios, by name, that share these settings:
 * - `follow`: the kinds that are watched; `trace`: those whose histories and events are compared (all, by default).
 * - `runsPods`: the scenario starts containers. `alone`: it changes nodes, which other scenarios would notice.
 * - `needsIdRange`: its containers need ids of their own, which root and a user with subordinate ids can give them.
 * - `timers`: it waits for a "cluster" timer, which follows the speed, or a "workload" one.
 * - `callsBack`: the API server calls the test's own server, `target.webhooks`, on this machine's loopback.
 * - `images`: a function that builds the real images that it runs (see `TestImage`). Each group's are loaded once.
 * - `metrics`: it sets an external metric, for which the Kubernetes API has no call.
 */
export const group = (settings, scripts) =>
  Object.entries(scripts).map(([name, script]) => ({ name, script, ...settings }));

/** Describes the cluster that scenarios run against. */
export async function targetOf(kubeconfig, { speed = 1, setMetric, webhooks, loadImages } = {}) {
  const client = new Client(kubeconfig);
  const nodes = (await client.sendOrThrow("GET", "/api/v1/nodes")).items.filter(
    (node) => node.status.addresses,
  );
  return { client, nodes: nodes.map(nameOf), speed, setMetric, webhooks, loadImages, loaded: new Map() };
}

/** Runs `use` with a new namespace that is ready for pods. */
export async function inNamespace(client, use) {
  const name = `parity-a${randomBytes(4).toString("hex")}`;
  const path = `/api/v1/namespaces/${name}`;
  await client.sendOrThrow("POST", "/api/v1/namespaces", { metadata: { name } });
  try {
    await waitFor("the default account", () => client.sendOrThrow("GET", `${path}/serviceaccounts/default`));
    return await use(name);
  } finally {
    await client.send("DELETE", path);
  }
}

/** Returns the scenario's transcript. If the scenario cannot go on, the transcript ends with a line that starts with "stopped". */
export async function runScenario(target, scenario) {
  const { images } = scenario;
  if (images && !target.loaded.has(images))
    target.loaded.set(
      images,
      images().then((built) => target.loadImages(...built)),
    );
  await target.loaded.get(images);
  return inNamespace(target.client, async (namespace) => {
    const context = new ScenarioContext(target, namespace, scenario);
    try {
      await context.observer.follow(target.client, namespace, context.follow);
      await scenario.script(context);
      await context.finish();
    } catch (error) {
      context.lines.push(
        ...context.observer.states(context.follow),
        context.mask(`stopped: ${error.message}`),
      );
    } finally {
      context.observer.stop();
      for (const request of context.cleanUps) await target.client.send(...request);
    }
    return context.lines;
  });
}

const MAX_WITH_CONTAINERS = 4;
/** A real controller manager limits its own requests a second, so more scenarios at once would only stall it. */
const DEFAULT_CONCURRENCY = 10;

async function runConcurrently(scenarios, limit, run) {
  const queue = [...scenarios];
  const work = async () => {
    while (queue.length > 0) await run(queue.shift());
  };
  await Promise.all(Array.from({ length: Math.min(limit, queue.length) }, work));
}

/**
 * Calls `run` for each scenario. `concurrency` limits those that start no containers. The `alone` ones come
 * last, one by one.
 */
export async function runAll(scenarios, run, concurrency = DEFAULT_CONCURRENCY) {
  const exclusive = scenarios.filter(({ alone }) => alone);
  const withContainers = scenarios.filter(({ alone, runsPods }) => !alone && runsPods);
  const withoutContainers = scenarios.filter(({ alone, runsPods }) => !alone && !runsPods);
  await Promise.all([
    runConcurrently(withContainers, MAX_WITH_CONTAINERS, run),
    runConcurrently(withoutContainers, concurrency, run),
  ]);
  await runConcurrently(exclusive, 1, run);
}

import { randomBytes } from "node:crypto";
import { nameOf } from "../../support/objects.ts";
import { waitFor } from "../../support/wait.ts";
import { Client } from "./client.ts";
import { Stage } from "./stage.ts";

/**
 * Scenarios that share settings:
 * - `follow`: the kinds that are watched; `trace`: those whose histories and events are compared (all, by default).
 * - `runsPods`: it starts containers. `alone`: it changes nodes, which others would notice.
 * - `timers`: it waits for a "cluster" timer, which follows the speed, or a "workload" one.
 * - `metrics`: it sets an external metric, for which the Kubernetes API has no call.
 */
export const group = (settings, scripts) =>
  Object.entries(scripts).map(([name, script]) => ({ name, script, ...settings }));

export async function targetOf(kubeconfig, { speed = 1, setMetric } = {}) {
  const client = new Client(kubeconfig);
  const nodes = (await client.must("GET", "/api/v1/nodes")).items.filter((node) => node.status.addresses);
  return { client, nodes: nodes.map(nameOf), speed, setMetric };
}

/** Runs `use` with a new namespace that is ready for pods. */
export async function inNamespace(client, use) {
  const name = `parity-a${randomBytes(4).toString("hex")}`;
  const path = `/api/v1/namespaces/${name}`;
  await client.must("POST", "/api/v1/namespaces", { metadata: { name } });
  try {
    await waitFor("the default account", () => client.must("GET", `${path}/serviceaccounts/default`));
    return await use(name);
  } finally {
    await client.send("DELETE", path);
  }
}

/** Gives the scenario's transcript. If it cannot go on, that ends with a line that starts with "stopped". */
export function play(target, scenario, guide) {
  return inNamespace(target.client, async (namespace) => {
    const stage = new Stage(target, namespace, scenario, guide);
    try {
      await stage.observer.follow(target.client, namespace, stage.follow);
      await scenario.script(stage);
      await stage.finish();
    } catch (error) {
      stage.lines.push(...stage.observer.states(stage.follow), stage.mask(`stopped: ${error.message}`));
    } finally {
      stage.observer.stop();
      for (const request of stage.undo) await target.client.send(...request);
    }
    return stage.lines;
  });
}

/** Calls `run` for each scenario: a few that start containers at a time, and `alone` ones last, one by one. */
export async function inTurn(scenarios, run) {
  const lanes = (count, queue) =>
    Promise.all(
      Array.from({ length: count }, async () => {
        while (queue.length > 0) await run(queue.shift());
      }),
    );
  const together = scenarios.filter(({ alone }) => !alone);
  await Promise.all([
    lanes(
      4,
      together.filter(({ runsPods }) => runsPods),
    ),
    lanes(
      10,
      together.filter(({ runsPods }) => !runsPods),
    ),
  ]);
  await lanes(
    1,
    scenarios.filter(({ alone }) => alone),
  );
}

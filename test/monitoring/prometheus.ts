import { afterAll, beforeAll } from "vitest";
import { provideTool } from "#toolbox/provide";
import { PortPool } from "#transport/port-pool";

/** `kubedrill prometheus` on a cluster, for all the tests of a file. */
export function usePrometheus(cluster) {
  let prometheus, address;
  beforeAll(async () => {
    await provideTool("prometheus");
    const port = await new PortPool().take();
    address = `http://127.0.0.1:${port}`;
    prometheus = cluster.startKubedrill("prometheus", "--port", port);
  });
  afterAll(() => prometheus?.stop());

  async function ask(path, query = {}) {
    const { data, error } = await (
      await fetch(`${address}/api/v1/${path}?${new URLSearchParams(query)}`)
    ).json();
    if (error) throw new Error(`${JSON.stringify(query)}: ${error}`);
    return data;
  }

  const valuesOf = async (query) =>
    (await ask("query", { query })).result.map(({ value }) => Number(value[1]));
  return { ask, valuesOf };
}

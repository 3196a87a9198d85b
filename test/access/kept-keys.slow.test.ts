import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { apiClient } from "../support/api.ts";
import { useCluster } from "../support/cluster.ts";
import { account, headersOf } from "./accounts.ts";

const cluster = useCluster({ nodes: 1 });

test("a kept cluster keeps its CA and accepts its tokens, and an erased one does neither", async () => {
  const authority = () =>
    JSON.parse(readFileSync(cluster.kubeconfig, "utf8")).clusters[0].cluster["certificate-authority-data"];
  const first = authority();
  await cluster.apply("default", account("app"));
  const headers = await headersOf(cluster.api, "default", "app");
  expect(statSync(join(cluster.home, "default", "pki.json")).mode & 0o777).toBe(0o600);

  const statusAfter = async (flag) => {
    await cluster.kubedrill("down", flag);
    await cluster.kubedrill("up");
    return (await apiClient(cluster.kubeconfig).send("/version", { headers })).status;
  };
  expect([await statusAfter("--keep"), authority()]).toEqual([200, first]);
  expect(await statusAfter("--erase")).toBe(401);
  expect(authority()).not.toBe(first);
});

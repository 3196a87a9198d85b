// A real etcd of the user's that falls silent, is a learner, or has reached its quota.
import { spawn } from "node:child_process";
import { describe, expect, onTestFinished, test } from "vitest";
import { provideTool } from "#toolbox/provide";
import { useControlPlane } from "../api/control-plane.ts";
import { TestCluster } from "../support/cluster.ts";
import { testFolder } from "../support/folders.ts";
import { nameOf } from "../support/objects.ts";
import { run } from "../support/programs.ts";
import { freeEndpoint, running, startEtcd } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import { tcpProxyTo } from "../support/tcp-proxy.ts";
import { clientOf } from "./client.ts";

const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";
const urlOf = ({ host, port }) => `http://${host}:${port}`;

describe("with one address", () => {
  const plane = useControlPlane("etcd");

  async function throughWire() {
    const wire = await tcpProxyTo(plane.launch.store);
    await plane.restartServer({ storeVia: wire.address });
    return wire;
  }

  test("a connection that falls silent is replaced after the first call that it leaves unanswered", async () => {
    const wire = await throughWire();
    const write = async (name) => (await plane.call("POST", CONFIG_MAPS, { metadata: { name } })).status;
    const events = await plane.watch(
      `${CONFIG_MAPS}?watch=true&fieldSelector=metadata.name=after`,
      1,
      async () => {
        wire.silence();
        expect([await write("unanswered"), await write("after")]).toEqual([503, 201]);
      },
    );
    expect(events).toMatchObject([{ type: "ADDED" }]);
  });

  test("one that holds only the watch is replaced too", async () => {
    const wire = await throughWire();
    const path = `${CONFIG_MAPS}?watch=true&fieldSelector=metadata.name=unseen`;
    const object = {
      kind: "ConfigMap",
      apiVersion: "v1",
      metadata: { name: "unseen", namespace: "default" },
    };
    const events = await plane.watch(path, 1, () => {
      wire.silence();
      const key = "/kubedrill/objects/configmaps/default/unseen";
      return clientOf(plane.processes.store.rpc).put(key, JSON.stringify(object));
    });
    expect([events[0].type, wire.connections]).toEqual(["ADDED", 2]);
  });
});

test("a learner as the first address is passed over", async () => {
  const program = await provideTool("etcd");
  const voter = await startEtcd(program, testFolder());
  onTestFinished(voter.kill);
  const [client, peer] = [await freeEndpoint(""), await freeEndpoint("")];
  const add = ["member", "add", "learner", "--learner", `--peer-urls=${urlOf(peer)}`];
  const added = await run(await provideTool("etcdctl"), [`--endpoints=${urlOf(voter.endpoint)}`, ...add]);
  const flags = [
    "--name=learner",
    `--data-dir=${testFolder()}`,
    `--initial-cluster=${/ETCD_INITIAL_CLUSTER="(.*)"/.exec(added)[1]}`,
    "--initial-cluster-state=existing",
    ...["listen", "advertise"].map((use) => `--${use}-client-urls=${urlOf(client)}`),
    ...["listen", "initial-advertise"].map((use) => `--${use}-peer-urls=${urlOf(peer)}`),
  ];
  const learner = running(spawn(program, flags, { stdio: "ignore" }), client);
  onTestFinished(learner.kill);
  const refusal = () => clientOf(learner.rpc).range({ key: "any" }).then(String, String);
  await waitFor("the learner to answer", async () => (await refusal()).includes("not supported for learner"));

  const cluster = new TestCluster();
  onTestFinished(() => cluster.dispose());
  await cluster.up({ nodes: 1, store: { urls: [client, voter.endpoint].map(urlOf) } });
  expect((await cluster.api.list("nodes")).map(nameOf)).toEqual(["node-1"]);
});

describe("past its quota", () => {
  const plane = useControlPlane("etcd");

  test("etcd's refusal of a write names the quota, and reads go on", async () => {
    const etcd = await startEtcd(await provideTool("etcd"), testFolder(), undefined, {
      "quota-backend-bytes": 4 * 2 ** 20,
    });
    onTestFinished(etcd.kill);
    await plane.restartServer({ storeVia: etcd.endpoint });
    const large = { metadata: { generateName: "large-" }, data: { text: "x".repeat(1e6) } };
    const writeMany = () =>
      Promise.all(Array.from({ length: 8 }, () => plane.call("POST", CONFIG_MAPS, large)));
    const refused = await waitFor("a refusal", async () =>
      (await writeMany()).find(({ status }) => status !== 201),
    );

    expect(refused.body).toMatchObject({ code: 503, message: expect.stringContaining("reached its quota") });
    await writeMany();
    expect((await plane.call("GET", CONFIG_MAPS)).status).toBe(200);
  });
});

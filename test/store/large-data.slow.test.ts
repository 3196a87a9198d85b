// More data than one gRPC message can hold, on etcd-store and on a real etcd.
import { randomBytes } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { configMaps } from "#kube/resources";
import { provideTool } from "#toolbox/provide";
import { useControlPlane } from "../api/control-plane.ts";
import { TestCluster } from "../support/cluster.ts";
import { testFolder } from "../support/folders.ts";
import { nameOf } from "../support/objects.ts";
import { startEtcd } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import { tcpProxyTo } from "../support/tcp-proxy.ts";
import { clientOf } from "./client.ts";

const VALUE = randomBytes(2 ** 20).toString("base64");
const namesOf = (count) => Array.from({ length: count }, (_, n) => `large-${String(n).padStart(3, "0")}`);
const secret = (name) => ({ metadata: { name }, data: { value: VALUE } });
const AT_LENGTH = { timeoutMs: 300_000, intervalMs: 1000 };

test.each(["etcd-store", "etcd"])(
  "a cluster with 200 Secrets of 1 MiB on %s reopens, and can be emptied",
  async (kind) => {
    const etcd = kind === "etcd" && (await startEtcd(await provideTool("etcd"), testFolder()));
    if (etcd) onTestFinished(etcd.kill);
    const settings = {
      nodes: 1,
      ...(etcd && { store: { urls: [`http://127.0.0.1:${etcd.endpoint.port}`] } }),
    };
    const cluster = new TestCluster();
    onTestFinished(() => cluster.dispose());
    await cluster.up(settings);
    await cluster.apply("large");
    for (const name of namesOf(200)) {
      const request = { method: "POST", body: JSON.stringify(secret(name)) };
      expect((await cluster.api.send("/api/v1/namespaces/large/secrets", request)).status).toBe(201);
    }

    await cluster.kubedrill("down", "--keep");
    await cluster.up(settings);
    const stored = await cluster.api.list("secrets", "large");
    expect(stored.filter(({ data }) => data.value === VALUE).map(nameOf)).toEqual(namesOf(200));

    // The namespace controller lists them all in one request.
    await cluster.kubectl("delete", "namespace", "large", "--wait=false");
    await waitFor(
      "the namespace to go",
      async () => !(await cluster.api.get("namespaces", "large")),
      AT_LENGTH,
    );
  },
);

describe("on etcd-store", () => {
  const plane = useControlPlane();

  test("a burst of large writes from a component lands, and lists longer than a string are served", async () => {
    const { api } = plane.connect();
    const path = await plane.namespace("burst");
    // JSON writes each quote as two bytes.
    const data = { text: '"'.repeat(700_000) };
    const create = (name) => api.create(configMaps, { metadata: { namespace: "burst", name }, data });
    const names = namesOf(400);
    // A busy host may time some out, but a message that is too large would lose them all.
    const landed = async () => new Set((await api.list(configMaps, { namespace: "burst" })).map(nameOf));
    await Promise.allSettled(names.slice(0, 200).map(create));
    const first = await waitFor("a list", landed, AT_LENGTH);
    expect(first.size).toBeGreaterThan(0);
    for (const name of names) if (!first.has(name)) await create(name);

    const headers = { accept: "application/json;as=Table;v=v1;g=meta.k8s.io" };
    const response = await plane.http.open(`${path}/configmaps?includeObject=Object`, { headers });
    let [bytes, end] = [0, ""];
    for await (const chunk of response)
      [bytes, end] = [bytes + chunk.length, (end + chunk.subarray(-4)).slice(-4)];
    expect([response.statusCode, bytes > 400 * 1.4e6, end]).toEqual([200, true, "}}]}"]);
  });
});

describe("with a small heap", () => {
  const plane = useControlPlane();

  test("the API server refuses more than it could load again, and takes more once some is deleted", async () => {
    const smallHeap = { execArgv: ["--max-old-space-size=160"] };
    await plane.restartServer(smallHeap);
    const path = "/api/v1/namespaces/default/secrets";
    const accepted = [];
    let answer;
    for (const name of namesOf(200)) {
      answer = await plane.call("POST", path, secret(name));
      if (answer.status !== 201) break;
      accepted.push(name);
    }
    expect(answer.body).toMatchObject({ code: 507, message: expect.stringMatching(/more than \d+ MiB/) });

    await plane.restartServer(smallHeap);
    expect((await plane.call("GET", path)).body.items.map(nameOf)).toEqual(accepted);
    expect((await plane.call("DELETE", `${path}/${accepted[0]}`)).status).toBe(200);
    expect((await plane.call("POST", path, secret("another"))).status).toBe(201);
  });
});

describe("on etcd", () => {
  const plane = useControlPlane("etcd");

  test("a watch that has missed 200 large writes catches up", async () => {
    const wire = await tcpProxyTo(plane.launch.store);
    await plane.restartServer({ storeVia: wire.address });
    wire.cut();
    const etcd = clientOf(plane.processes.store.rpc);
    for (const name of namesOf(200)) {
      const object = {
        kind: "Secret",
        apiVersion: "v1",
        ...secret(name),
        metadata: { name, namespace: "default" },
      };
      await etcd.put(`/kubedrill/objects/secrets/default/${name}`, JSON.stringify(object));
    }
    wire.mend();

    const last = "/api/v1/namespaces/default/secrets/large-199";
    await waitFor("the last one", async () => (await plane.call("GET", last)).status === 200, AT_LENGTH);
    const { body } = await plane.call("GET", "/api/v1/namespaces/default/secrets");
    expect(body.items.map(nameOf)).toEqual(namesOf(200));
  });
});

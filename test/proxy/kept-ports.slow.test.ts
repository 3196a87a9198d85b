import { once } from "node:events";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { loopbackPortsOf } from "#pod-network/loopback-ports";
import { ISOLATIONS, useCluster } from "../support/cluster.ts";
import { deployment, service } from "../support/objects.ts";
import { answerOn } from "../support/wait.ts";

describe.each(ISOLATIONS)("with isolation %s", (isolation) => {
  const settings = { isolation, nodes: 1 };
  const cluster = useCluster(settings);
  const read = async (name) => {
    const { metadata } = await cluster.api.get("services", name, "shop");
    return { version: metadata.resourceVersion, port: loopbackPortsOf(metadata).get(80) };
  };

  test("a kept cluster's Service keeps its port and version, unless another program has taken the port", async () => {
    const exposed = (name) => service(name, { type: "NodePort", selector: { app: "web" } });
    await cluster.apply("shop", deployment("web", { replicas: 1 }), exposed("kept"), exposed("ousted"));
    const [kept, ousted] = [await read("kept"), await read("ousted")];
    await cluster.kubedrill("down", "--keep");
    const squatter = createServer((socket) => socket.destroy()).listen(ousted.port, "127.0.0.1");
    onTestFinished(() => void squatter.close());
    await once(squatter, "listening");

    await cluster.up(settings);
    const moved = await read("ousted");
    expect(moved.port).not.toBe(ousted.port);
    await Promise.all([answerOn(kept.port), answerOn(moved.port)]);

    await cluster.kubedrill("kill", "api-server");
    await cluster.kubedrill("start", "api-server");
    expect([await read("kept"), await read("ousted")]).toEqual([kept, moved]);
  });
});

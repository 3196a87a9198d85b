// What `up` asks of the user's own etcd and NATS before it starts anything.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { systemClock } from "#base/system-clock";
import { KVService } from "#proto/etcd";
import { StateFolder } from "#state/state-folder";
import { claimStore } from "#state/store-claim";
import { provideTool } from "#toolbox/provide";
import { checkBus } from "#transport/bus-check";
import { GrpcServer } from "#transport/grpc-server";
import { RpcCode, RpcError } from "#transport/rpc";
import { TestCluster } from "../support/cluster.ts";
import { suiteFolder, testFolder } from "../support/folders.ts";
import { freeEndpoint, startEtcd } from "../support/servers.ts";
import { clientOf } from "./client.ts";

test("a learner that answers as etcd does from 3.5 on is passed over", async () => {
  const voter = await startEtcd(await provideTool("etcd"), testFolder());
  onTestFinished(voter.kill);
  const endpoint = await freeEndpoint("");
  const txn = () => {
    throw new RpcError(RpcCode.FAILED_PRECONDITION, "etcdserver: rpc not supported for learner");
  };
  const learner = new GrpcServer(endpoint, pino({ level: "silent" }));
  await learner.add({ txn: KVService.txn }, { txn }, { checksCallers: true }).listen();
  onTestFinished(() => learner.close());

  const urls = [endpoint, voter.endpoint].map(({ host, port }) => `http://${host}:${port}`);
  await claimStore(new StateFolder(testFolder()), { urls }, systemClock());
  expect((await clientOf(voter.rpc).range({ key: "/kubedrill/owner" })).count).toBe(1);
});

describe("a NATS user", () => {
  const PERMISSIONS = {
    allowed: { publish: "kubedrill.>", subscribe: "kubedrill.>" },
    "no-publish": { publish: "other.>" },
    "no-subscribe": { subscribe: "other.>" },
    "no-usage-in": { subscribe: { deny: "kubedrill.*.usage.>" } },
    "no-usage-out": { publish: { deny: "kubedrill.*.usage.>" } },
  };
  const folder = suiteFolder();
  let address, server;

  beforeAll(async () => {
    address = await freeEndpoint();
    const users = Object.entries(PERMISSIONS).map(([user, permissions]) => ({
      user,
      password: "pw",
      permissions,
    }));
    const config = join(folder, "nats.conf");
    writeFileSync(
      config,
      JSON.stringify({ listen: `${address.host}:${address.port}`, authorization: { users } }, null, 1),
    );
    server = spawn(await provideTool("nats-server"), ["--config", config], {
      stdio: ["ignore", "ignore", "pipe"],
    });
    await new Promise((resolve, reject) => {
      server.stderr.on("data", (text) => text.includes("Server is ready") && resolve(undefined));
      server.once("exit", () => reject(new Error("nats-server did not start")));
    });
  });
  afterAll(async () => void (server.kill() && (await once(server, "exit"))));

  const check = (user, addresses = [address]) =>
    checkBus({ addresses, user, password: "pw", subjectPrefix: "kubedrill.run." }, systemClock());

  test("who may use only our subjects is accepted, even with another member down", async () => {
    await expect(check("allowed", [await freeEndpoint(), address])).resolves.toBeUndefined();
  });

  test.each([
    ["no-publish", "may not publish to kubedrill.run.bookmark"],
    ["no-subscribe", "may not subscribe to kubedrill.run.bookmark"],
    ["no-usage-in", "may not subscribe to kubedrill.run.usage.*"],
    ["no-usage-out", "may not publish to kubedrill.run.usage.node-1"],
    ["unknown", "Authorization Violation"],
  ])("%s is refused", async (user, cause) => {
    await expect(check(user)).rejects.toThrow(cause);
  });

  test("who is refused fails `up`", async () => {
    const cluster = new TestCluster();
    onTestFinished(() => cluster.dispose());
    writeFileSync(join(cluster.home, "password"), "pw");
    const nats = {
      urls: [`nats://${address.host}:${address.port}`],
      user: "no-publish",
      passwordFile: "password",
    };
    await expect(cluster.up({ nats })).rejects.toThrow(
      /ended with 2:\n.*cannot use NATS: this user may not publish/,
    );
  });
});

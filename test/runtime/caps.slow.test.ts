// The cases that need gigabytes or hundreds of processes.
import { existsSync, readdirSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { TestNode } from "./node.ts";

const [MIB, GIB] = [2 ** 20, 2 ** 30];
const POSTGRES = "/usr/lib/postgresql";

async function start(options) {
  const node = await TestNode.start("namespaces", options);
  onTestFinished(() => node.stop());
  return node;
}

test("a pod writes more than a gibibyte to /tmp, which is charged to its node's disk, and the next one runs", async () => {
  const node = await start({ memoryBytes: 512 * MIB });
  const filler = await node.run("dd if=/dev/zero of=/tmp/a bs=1M count=1100 && echo filled; sleep 100");
  await node.logged(filler, "filled");
  const { disk, memoryBytes } = await node.call("usage", { disk: true });
  expect([Math.floor(disk.bytes / (100 * MIB)), memoryBytes < 10 * MIB]).toEqual([11, true]);
  expect(await node.output("echo hello >/tmp/mine && echo ok")).toBe("ok\n");
});

test.runIf(existsSync(POSTGRES))(
  "Postgres serves 300 connections, and its shared buffers count once",
  async () => {
    const bin = `${POSTGRES}/${readdirSync(POSTGRES)[0]}/bin`;
    const script = `export PATH=${bin}:$PATH PGDATA=/tmp/data PGHOST=/tmp PGUSER=postgres
initdb -N -U postgres >/dev/null; pg_ctl -w -o '-N 310 -k /tmp -F' -l /tmp/log start; pgbench -q -i -s 4
pgbench -S -c 300 -R 100 -T 5 && echo served; exec sleep 100`;
    const node = await start({
      cluster: () => ({ images: [{ match: "postgres", command: ["/bin/sh", "-ec", script] }] }),
    });
    const container = await node.run([], { image: "postgres", resources: { memoryLimitBytes: GIB } });
    await node.logged(container, "served");
    expect(await node.logs(container)).toMatch(/number of clients: 300[^]*failed transactions: 0 /);
    // The table is 52 MiB.
    const [{ memoryBytes }] = await node.usage(container);
    expect(memoryBytes).toBeGreaterThan(40 * MIB);
    expect(memoryBytes).toBeLessThan(250 * MIB);
  },
);

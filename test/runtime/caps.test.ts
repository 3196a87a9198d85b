// kubedrill's own caps must not make a pod fail that would run on Kubernetes.
import { expect, onTestFinished, test } from "vitest";
import { waitFor } from "../support/wait.ts";
import { TestNode } from "./node.ts";

const MIB = 2 ** 20;
const fill = (mebibytes) => `dd if=/dev/zero of=/tmp/a bs=1M count=${mebibytes}`;

async function start(options) {
  const node = await TestNode.start("namespaces", options);
  onTestFinished(() => node.stop());
  return node;
}

const usedBy = async (node, { podUid }) =>
  (await node.call("usage", { disk: true })).disk.files.find((each) => each.podUid === podUid).bytes;

test("a container keeps hundreds of zombies, and a daemon in a shared PID namespace is still its own", async () => {
  const node = await start();
  const zombies =
    "import os, time\nfor _ in range(300): os.fork() or os._exit(0)\ntime.sleep(0.5); print('alive')";
  expect(await node.output(["python3", "-c", zombies], { image: "debian" })).toBe("alive\n");

  const { podUid } = await node.pod({ sharesProcesses: true });
  const daemon = "(setsid sh -c 'sleep 0.3; exec dd if=/dev/zero of=/dev/null bs=40M' &); sleep 100";
  const container = await node.run(daemon, { podUid, resources: { memoryLimitBytes: 20 * MIB } });
  expect((await node.exitOf(container)).reason).toBe("OOMKilled");
});

test("where the disk cannot hold layers, a pod that fills its /tmp is charged for it, and harms no other", async () => {
  const overlay = `cd "$HOME/state"; mkdir lower upper work node-1
mount -n -t overlay -o userxattr,lowerdir=lower,upperdir=upper,workdir=work overlay node-1; cd /`;
  const node = await start({ unprivileged: true, setUp: overlay, hostCaps: { layerMemoryBytes: 8 * MIB } });
  const filler = await node.run(`${fill(20)}; sleep 100`);
  await node.logged(filler, "No space left");
  await waitFor("the charge", async () => (await usedBy(node, filler)) > 7 * MIB);
  expect(await node.output(`${fill(4)} 2>/dev/null && echo ok`)).toBe("ok\n");
});

test("a container that keeps writing into the host's reserve is killed, and told of the setting", async () => {
  // The node's disk is a small one of its own, so that this machine's is never at risk.
  const setUp = 'mkdir "$HOME/state/node-1"; mount -n -t tmpfs -o size=64m disk "$HOME/state/node-1"';
  const node = await start({ setUp, hostCaps: { diskReserveBytes: 60 * MIB } });
  const { podUid } = await node.pod();
  await node.call("putVolume", { podUid, name: "v", emptyDir: {} });
  const quiet = await node.run("sleep 100");
  const script = "head -c 8388608 /dev/zero >/v/a; while head -c 524288 /dev/zero >>/v/a; do sleep 0.1; done";
  const writer = await node.run(script, { podUid, mounts: [{ volume: "v", path: "/v" }] });
  expect(await node.exitOf(writer)).toMatchObject({
    code: 137,
    message: expect.stringMatching(/kubedrill's own.*less than 60Mi free.*hostDiskReserve/),
  });
  expect(await node.exec(quiet, "true")).toMatchObject({ exitCode: 0 });
});

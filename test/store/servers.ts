import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { PortPool } from "#kit/port-pool";
import { RpcClient } from "#kit/rpc-client";
import { KVService } from "#proto/etcd";
import { waitFor } from "../support/wait.ts";

const BUNDLE = fileURLToPath(new URL("../../dist/etcd-store.cjs", import.meta.url));
const host = "127.0.0.1";
const ports = new PortPool();

export function scratchFolder() {
  const path = mkdtempSync(join(tmpdir(), "kubedrill-store-"));
  return { path, remove: () => rmSync(path, { recursive: true, force: true }) };
}

function running(child, endpoint) {
  const exited = once(child, "exit");
  const rpc = new RpcClient(endpoint);
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
    rpc.close();
    ports.release(endpoint.port);
  };
  return { rpc, endpoint, exited, kill };
}

/** Rejects with the store's own message if it refuses to start. `fileBlocks` caps a file, as `ulimit -f`. */
export async function startStore(directory, { token = "secret", fileBlocks = undefined } = {}) {
  const endpoint = { host, port: await ports.take(), token };
  const limited = fileBlocks && {
    execPath: "/bin/sh",
    execArgv: ["-c", `ulimit -f ${fileBlocks}; exec "$0" "$@"`, process.execPath],
  };
  const child = fork(BUNDLE, { execArgv: [], stdio: ["ignore", "ignore", "ignore", "ipc"], ...limited });
  const store = running(child, endpoint);
  child.send({
    type: "launch",
    launch: { name: "etcd-store", speedHistory: [], store: endpoint, directory },
  });
  const [message] = await Promise.race([once(child, "message"), once(child, "disconnect")]);
  if (message?.type === "ready") return store;
  await store.kill();
  throw new Error(message?.message ?? "the store died without a word");
}

export async function startEtcd(program, directory) {
  const endpoint = { host, port: await ports.take(), token: "" };
  const [client, peer] = [endpoint.port, await ports.take()].map((port) => `http://${host}:${port}`);
  const flags = {
    "data-dir": directory,
    "listen-client-urls": client,
    "advertise-client-urls": client,
    "listen-peer-urls": peer,
    "initial-advertise-peer-urls": peer,
    "initial-cluster": `default=${peer}`,
  };
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  const etcd = running(spawn(program, args, { stdio: "ignore" }), endpoint);
  try {
    await waitFor("etcd to answer", () => etcd.rpc.call(KVService.range, { key: Buffer.from("any") }));
  } catch (error) {
    await etcd.kill();
    throw error;
  }
  return etcd;
}

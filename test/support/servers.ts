import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { KVService } from "#proto/etcd";
import { HEALTHY_LINK } from "#protocol/messages/faults";
import { GrpcClient } from "#transport/grpc-client";
import { PortPool } from "#transport/port-pool";
import { PROJECT } from "./programs.ts";
import { waitFor } from "./wait.ts";

const host = "127.0.0.1";
const ports = new PortPool();

export function running(child, endpoint) {
  const exited = once(child, "exit");
  const rpc = new GrpcClient(endpoint);
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
    rpc.close();
  };
  return { rpc, endpoint, child, kill };
}

export const freeEndpoint = async (token = "secret") => ({ host, port: await ports.take(), token });

/** Builds the launch message of a service that has no supervisor. Its calls to the supervisor wait for ever. */
export const launchMessageOf = (launch) => ({
  type: "launch",
  launch,
  instance: 1,
  endpoint: { host, port: 0, token: "secret" },
  supervisor: { path: "/dev/null/no-supervisor", token: "" },
  link: HEALTHY_LINK,
  unreachableNodes: [],
});

/** Starts a service as the supervisor would. Rejects with its own message if it refuses to start. */
export async function startService(name, endpoint, launch, forkOptions = {}) {
  const bundle = `${PROJECT}dist/${name}.cjs`;
  const child = fork(bundle, { execArgv: [], stdio: ["ignore", "ignore", "ignore", "ipc"], ...forkOptions });
  const service = running(child, endpoint);
  child.send(launchMessageOf({ name, speedHistory: [], ...launch }));
  const [message] = await Promise.race([once(child, "message"), once(child, "disconnect")]);
  if (message?.type === "ready") return service;
  await service.kill();
  throw new Error(message?.message ?? `${name} died without a word`);
}

/** `fileBlocks` caps the size of a file, as `ulimit -f` does. `log` is a file descriptor. */
export async function startStore(directory, { fileBlocks = undefined, log = undefined } = {}) {
  const store = await freeEndpoint();
  const limited = fileBlocks && {
    execPath: "/bin/sh",
    execArgv: ["-c", `ulimit -f ${fileBlocks}; exec "$0" "$@"`, process.execPath],
  };
  const logged = log && { stdio: ["ignore", log, log, "ipc"] };
  return startService("etcd-store", store, { store, directory }, { ...limited, ...logged });
}

export async function startEtcd(program, directory, at = undefined, moreFlags = {}) {
  const endpoint = at ?? (await freeEndpoint(""));
  const [client, peer] = [endpoint.port, await ports.take()].map((port) => `http://${host}:${port}`);
  const flags = {
    "data-dir": directory,
    "listen-client-urls": client,
    "advertise-client-urls": client,
    "listen-peer-urls": peer,
    "initial-advertise-peer-urls": peer,
    "initial-cluster": `default=${peer}`,
    ...moreFlags,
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

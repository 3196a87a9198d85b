// Clients that stay connected while a test talks to them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { spawn as spawnInTerminal } from "@lydell/node-pty";
import { waitFor } from "../support/wait.ts";

/** Makes kubectl speak SPDY, as it did before 1.30. */
export const SPDY = { KUBECTL_REMOTE_COMMAND_WEBSOCKETS: "false", KUBECTL_PORT_FORWARD_WEBSOCKETS: "false" };
export const TRANSPORTS = [
  ["WebSocket", {}],
  ["SPDY", SPDY],
];

function watching(client) {
  client.text = "";
  client.shows = (pattern) =>
    waitFor(String(pattern), () => pattern.exec(client.text)).catch((cause) => {
      throw new Error(`${pattern} is not in: ${client.text.slice(-2000)}`, { cause });
    });
  return client;
}

/** `context` is the test's, with whose end the client ends. */
export async function startKubectl(cluster, context, env, ...args) {
  const [program, all] = await cluster.kubectlCall(args);
  const child = spawn(program, all, { env: { ...process.env, ...cluster.env, ...env } });
  context.onTestFinished(() => void child.kill("SIGKILL"));
  const client = watching({ child, exited: once(child, "close").then(([code]) => code) });
  for (const output of [child.stdout, child.stderr]) output.on("data", (data) => (client.text += data));
  child.stdin.on("error", () => {});
  return client;
}

/** kubectl on a terminal of 100 columns and 30 rows. */
export async function kubectlInTerminal(cluster, context, env, ...args) {
  const [program, all] = await cluster.kubectlCall(args);
  const terminal = spawnInTerminal(program, all, {
    cols: 100,
    rows: 30,
    env: { ...process.env, ...cluster.env, ...env },
  });
  context.onTestFinished(() => terminal.kill("SIGKILL"));
  const exited = new Promise((resolve) => terminal.onExit(({ exitCode }) => resolve(exitCode)));
  const client = watching({ terminal, exited, type: (text) => terminal.write(text) });
  terminal.onData((data) => (client.text += data));
  return client;
}

export async function forwardPort(cluster, context, env, target, port) {
  const client = await startKubectl(
    cluster,
    context,
    env,
    "port-forward",
    "--address=127.0.0.1",
    target,
    `:${port}`,
  );
  const [, local] = await client.shows(/Forwarding from 127\.0\.0\.1:(\d+)/);
  return Object.assign(client, { port: Number(local) });
}

/** Sends the bytes, closes its own half, and gives all that comes back. */
export async function exchangeBytes(port, bytes) {
  const socket = connect({ host: "127.0.0.1", port, allowHalfOpen: true }).end(bytes);
  return Buffer.concat(await socket.toArray());
}

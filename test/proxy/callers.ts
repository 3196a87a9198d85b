// Pods that say who called them, and calls to them from pods and from the host.
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { CALL, serverScript } from "../parity/scenarios/traffic.ts";
import { execScript } from "../support/exec.ts";
import { httpProbe, IDLE, member, pod, service, shellContainer } from "../support/objects.ts";

const PORTS = [{ name: "http", containerPort: 8080 }];

export const serverPod = (app, name, nodeName, more = {}) =>
  member(
    app,
    name,
    shellContainer(serverScript(name, 8080), {
      ports: PORTS,
      readinessProbe: httpProbe("/ready", { timeoutSeconds: 10 }),
      ...more,
    }),
    { nodeName },
  );

export const clientPod = (name, nodeName, more = {}) => pod(name, shellContainer(IDLE, more), { nodeName });

export const serviceOf = (app, name, spec = {}) => service(name, { selector: { app }, ...spec });

/** An answer is the pod's name and its client's address. */
const tidy = (line) => line.replace(/\[::ffff:(.*)\]/, "$1").replace(/.*(refused|timed out).*/, "$1");

/** The different outcomes of many calls from a pod, in order. The calls end at the first that fails. */
export async function outcomesFrom(cluster, namespace, from, host, port = 80, count = 30) {
  const script = `${CALL}; for n in $(seq ${count}); do call ${host} ${port} || break; done`;
  const lines = await execScript(cluster.kubeconfig, namespace, from, script);
  return [...new Set(lines.split("\n").map(tidy))].sort();
}

/** The outcome of one call to a port on the host's loopback. */
export async function callFromHost({ host, port }, timeoutMs = 20_000) {
  const signal = AbortSignal.timeout(timeoutMs);
  try {
    const socket = connect({ host, port, signal });
    socket.write("GET /cgi-bin/who HTTP/1.0\r\n\r\n");
    return tidy((await text(socket)).trim().split("\n").at(-1));
  } catch (error) {
    return signal.aborted ? "timed out" : error.code;
  }
}

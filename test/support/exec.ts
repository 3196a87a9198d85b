import { once } from "node:events";
import { WebSocket } from "ws";
import { accessFrom, pathOf } from "./api.ts";

const [STDOUT, STDERR] = [1, 2];

/** Runs a shell script in a pod and gives all that it printed, for a fraction of the CPU that kubectl would take. */
export async function execScript(kubeconfig, namespace, pod, script) {
  const { server, tls, credentials } = accessFrom(kubeconfig);
  const query = new URLSearchParams({ stdout: "true", stderr: "true" });
  for (const word of ["sh", "-c", script]) query.append("command", word);
  const url = `${server.replace("https", "wss")}${pathOf("pods", namespace, pod)}/exec?${query.toString()}`;
  const socket = new WebSocket(url, "v4.channel.k8s.io", { ...tls, headers: credentials });
  const output = [];
  socket.on("message", (frame) => [STDOUT, STDERR].includes(frame[0]) && output.push(frame.subarray(1)));
  await once(socket, "close");
  return Buffer.concat(output).toString().trim();
}

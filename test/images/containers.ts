// Starts what the image service names as plain processes on loopback, as the runtime does without namespaces.
import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { get as getSecurely } from "node:https";
import { text } from "node:stream/consumers";
import { Client, credentials } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import { formatLoopbackPorts } from "#pod-network/loopback-ports";
import { ContainerSpec } from "#proto/node";
import { CONTROL_FD_VARIABLE } from "#protocol/messages/stand-in";
import { PortPool } from "#transport/port-pool";
import { ImageService } from "../../services/container-runtime/images/image-service.ts";
import { StandInControl } from "../../services/container-runtime/images/stand-in-control.ts";
import { testFolder } from "../support/folders.ts";
import { PROJECT } from "../support/programs.ts";
import { waitFor } from "../support/wait.ts";

const imagesDirectory = `${PROJECT}dist/images`;
const pool = new PortPool();

export const soon = (what, check) => waitFor(what, check, { timeoutMs: 30_000, intervalMs: 20 });

export async function startContainer({ env = {}, ...fields }, { images = [], ...launch } = {}) {
  const cluster = { images, isolation: "none", unknownImages: "stand-in" };
  const imageService = new ImageService({ cluster, imagesDirectory, directory: testFolder(), ...launch }, {});
  const spec = new ContainerSpec({
    ...fields,
    env: Object.entries(env).map(([name, value]) => ({ name, value })),
  });
  await imageService.assign(spec);
  const ports = new Map();
  for (const port of [...spec.ports.map(({ number }) => number), ...imageService.extraPorts(spec)]) {
    ports.set(port, await pool.take());
  }
  const program = imageService.programFor(spec, {
    pod: "shop/web-1",
    env: {
      HOSTNAME: "web-1",
      PORT: `${[...ports.values()][0]}`,
      KUBEDRILL_PORTS: formatLoopbackPorts(ports),
    },
  });
  const child = spawn(program.argv[0], program.argv.slice(1), {
    cwd: program.directory,
    env: { ...program.env, [CONTROL_FD_VARIABLE]: "3" },
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  const control = new StandInControl(child.stdio[3]);
  const exited = once(child, "close").then(([code, signal]) => code ?? signal);
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
  });
  let log = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (log += chunk));
  const proc = (file) => readFileSync(`/proc/${child.pid}/${file}`, "utf8");

  return {
    child,
    control,
    exited,
    ports,
    log: () => log,
    logged: (words) => soon(`"${words}" in the log`, () => log.includes(words)),
    memoryMi: () => Number(/RssAnon:\s*(\d+)/.exec(proc("status"))[1]) / 1024,
    cpuMs() {
      const [user, system] = proc("stat").split(") ")[1].split(" ").slice(11);
      return (Number(user) + Number(system)) * 10;
    },

    get(port, path = "/", { secure = false, ...options } = {}) {
      const target = {
        host: "127.0.0.1",
        port: ports.get(port),
        path,
        agent: false,
        rejectUnauthorized: false,
      };
      return new Promise((resolve, reject) => {
        (secure ? getSecurely : get)({ ...target, ...options }, (response) => {
          text(response).then((body) => resolve({ status: response.statusCode, body }), reject);
        }).on("error", reject);
      });
    },

    async sendUdp(port, message) {
      const socket = createSocket("udp4");
      socket.send(message, ports.get(port), "127.0.0.1");
      const [answer] = await once(socket, "message");
      socket.close();
      return answer.toString();
    },

    /** Resolves to the health check's status: 1 for SERVING, 2 for NOT_SERVING. */
    checkHealth(port, service = "", method = "/grpc.health.v1.Health/Check") {
      const client = new Client(`127.0.0.1:${ports.get(port)}`, credentials.createInsecure());
      const encode = (name) => Buffer.from(name === "" ? [] : [0x0a, name.length, ...Buffer.from(name)]);
      return new Promise((resolve, reject) => {
        const settle = (error, status) => (error ? reject(error) : resolve(status));
        client.makeUnaryRequest(method, encode, (bytes) => bytes[1], service, settle);
      }).finally(() => client.close());
    },
  };
}

export async function startServer(fields, launch) {
  const container = await startContainer(fields, launch);
  await container.logged("listening on");
  return container;
}

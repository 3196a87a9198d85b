// What the scenarios on Service traffic are made of: pods that say who called them, and calls between those pods.
import { execScript } from "../../support/exec.ts";
import { conditionOf, isLive, nameOf } from "../../support/objects.ts";
import { HOST, object, pod, running, service } from "./objects.ts";

/** With three pods, the chance that one of them gets none of these calls is below one in a million. */
const CALLS = 40;
const ORDINALS = ["first", "second", "third"];

/** Answers with its name and its client's address, echoes on the next port, and is ready while a file exists. */
export const serverScript = (name, port) => `mkdir -p /tmp/www/cgi-bin; cd /tmp/www; touch ready
  printf '#!/bin/sh\\necho; echo ${name} $REMOTE_ADDR\\n' >cgi-bin/who; chmod +x cgi-bin/who
  busybox nc -ll -p ${port + 1} -e cat & exec httpd -f -p ${port}`;

/** A shell function that makes one call and prints its outcome. It fails unless a pod answered. */
export const CALL = `call() {
  answer=$(printf 'GET /cgi-bin/who HTTP/1.0\\r\\n\\r\\n' | busybox nc -w 2 $1 $2 2>&1); status=$?
  echo "$answer" | tail -n 1; return $status; }`;

export const tcpPort = (more = {}) => ({ port: 80, targetPort: "http", ...more });

/** The pods and Services of one scenario. Nodes are given by their place in the cluster's list, from 0. */
export class Traffic {
  #markers = 0;

  constructor(s) {
    this.s = s;
  }

  /** A pod that Service `web` selects. As PID 1 its server ignores SIGTERM, so it serves while it terminates. */
  server(name, node, { port = 8080, ...spec } = {}) {
    const container = {
      command: ["sh", "-c", serverScript(name, port)],
      ports: [{ name: "http", containerPort: port }],
      readinessProbe: {
        httpGet: { path: "/ready", port },
        periodSeconds: 1,
        timeoutSeconds: 10,
        failureThreshold: 1,
      },
    };
    return pod(name, running(container, { ...this.#on(node), terminationGracePeriodSeconds: 1, ...spec }));
  }

  client(name, node, spec = {}) {
    return pod(name, running({}, { ...this.#on(node), ...spec }), { labels: {} });
  }

  #on(node) {
    return { nodeSelector: { [HOST]: this.s.nodes[node] } };
  }

  /** Creates Service `web` and the pods, and waits until they are routed. */
  async start(spec, ...pods) {
    const { s } = this;
    const { items } = await s.client.sendOrThrow("GET", "/api/v1/nodes");
    const addressOf = (node) => node.status.addresses.find(({ type }) => type === "InternalIP").address;
    this.nodeIps = s.nodes.map((name) => addressOf(items.find((node) => nameOf(node) === name)));
    this.service = await s.create(service({ ports: [tcpPort()], ...spec }));
    for (const each of pods) await s.create(each);
    await s.untilReady(pods.length);
    await this.untilRouted();
  }

  /** Waits until the slices show the pods as they are, and then until every pod's node has caught up. */
  async untilRouted({ hasSlices = Boolean(this.service.spec.selector) } = {}) {
    const { s } = this;
    const stateOf = (name, isServing, isTerminating) => `${name} ${isServing} ${isTerminating}`;
    const inSlices = () =>
      s
        .all("endpointSlices")
        .flatMap(({ endpoints }) => endpoints ?? [])
        .map(({ targetRef, conditions }) =>
          stateOf(targetRef.name, conditions.serving, conditions.terminating),
        );
    const ofPods = () =>
      s
        .all("pods")
        .filter(({ metadata }) => metadata.labels?.app === "web")
        .map((each) => stateOf(nameOf(each), conditionOf(each, "Ready").status === "True", !isLive(each)));
    if (hasSlices) await s.until(() => inSlices().sort().join() === ofPods().sort().join());

    // A new Service with no endpoints starts to refuse once a node has applied all that came before it.
    const marker = object("services", `marker-${++this.#markers}`, { spec: { ports: [{ port: 80 }] } });
    const { spec } = await s.client.sendOrThrow("POST", s.path("services"), marker);
    const refuses = async (from) =>
      (await this.exec(nameOf(from), `${CALL}; call ${spec.clusterIP} 80`)).includes("refused");
    await Promise.all(s.all("pods").map((from) => s.until(() => refuses(from))));
  }

  exec(name, script) {
    return execScript(this.s.client.kubeconfig, this.s.namespace, name, script);
  }

  /** `subject` is what the transcript calls a pod that was chosen by chance. */
  async setReady(name, isNowReady, subject = name) {
    const { s } = this;
    await this.exec(name, `${isNowReady ? "touch" : "rm"} /tmp/www/ready`);
    await s.untilCondition("pods", name, "Ready", isNowReady ? "True" : "False");
    s.addStep(`${subject} turns ${isNowReady ? "ready" : "unready"}`);
    await this.untilRouted();
  }

  /** Deletes a pod, which goes on serving for the rest of the scenario. */
  async terminate(name) {
    const { s } = this;
    await s.remove("pods", name, { gracePeriodSeconds: 300 });
    s.cleanUpWith("DELETE", s.path("pods", name), { gracePeriodSeconds: 1 });
    await s.until(() => !isLive(s.get("pods", name)));
    await this.untilRouted();
  }

  clusterIp(port = 80) {
    return { what: `the ClusterIP's port ${port}`, ip: this.service.spec.clusterIP, port };
  }

  nodePort(node) {
    const port = this.service.spec.ports[0].nodePort;
    return { what: `the ${ORDINALS[node]} node's port`, ip: this.nodeIps[node], port };
  }

  /** The different outcomes of many calls, in order. The calls end at the first that fails. */
  async outcomes(from, { ip, port }) {
    const lines = await this.exec(
      from,
      `${CALL}; for n in $(seq ${CALLS}); do call ${ip} ${port} || break; done`,
    );
    return [...new Set(lines.split("\n").map((line) => this.#describe(line)))].sort();
  }

  /** Adds the outcomes of many calls to the transcript. */
  async call(from, target) {
    this.s.addStep(`${from} calls ${target.what}: ${(await this.outcomes(from, target)).join("; ")}`);
  }

  /** Adds a node's answer to a load balancer's health check to the transcript. */
  async checkHealth(from, node) {
    const address = `${this.nodeIps[node]} ${this.service.spec.healthCheckNodePort}`;
    const answer = await this.exec(
      from,
      `printf 'GET /healthz HTTP/1.0\\r\\n\\r\\n' | busybox nc -w 2 ${address}`,
    );
    const [head, body] = answer.split("\r\n\r\n");
    const [status, ...headers] = head.split("\r\n");
    const compared = headers.filter((line) => /^(Content-Type|X-)/.test(line)).sort();
    const parts = [status.split(" ")[1], ...compared, JSON.stringify(body)];
    this.s.addStep(`the ${ORDINALS[node]} node's health check: ${parts.join(", ")}`);
  }

  #describe(line) {
    if (/refused|timed out/.test(line)) return line.includes("refused") ? "refused" : "timed out";
    const [, name, ip] = /^(\S+) \D*(?:ffff:)?(\d+(?:\.\d+){3})/.exec(line) ?? [];
    return name ? `${name} sees ${this.#nameOfAddress(ip)}` : line;
  }

  #nameOfAddress(ip) {
    const node = ORDINALS[this.nodeIps.indexOf(ip)];
    if (node) return `the ${node} node`;
    const owner = this.s.all("pods").find(({ status }) => status.podIP === ip);
    if (owner) return nameOf(owner);
    return ip.endsWith(".1") ? "its gateway" : "an unknown address";
  }
}

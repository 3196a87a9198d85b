import type { Command } from "commander";
import { formatTable } from "#base/text";
import { plural } from "#base/words";
import { describeFault } from "#faults/request";
import { impactText, isInForce, rulesIn } from "#faults/rules";
import { outputOption, type OutputFlag } from "#input/flags";
import type { ClusterStatus } from "#proto/supervisor";
import { nodeOf } from "#protocol/names/component-names";
import { LOOPBACK_IP } from "#protocol/names/network";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";
import { contextOf, controlOf, examples } from "../context.ts";
import { print, printJson } from "../terminal.ts";

export function addStatus(program: Command): void {
  program
    .command("status")
    .description("list the cluster's processes and addresses")
    .addOption(outputOption())
    .addHelpText("after", examples("status -o json"))
    .action(async ({ output }: OutputFlag, command: Command) => {
      const context = contextOf(command);
      const status = await (await controlOf(context)).status();
      if (output === "json") printJson(asJson(context.cluster.name, status));
      else print(asText(context.cluster.name, status));
    });
}

function asJson(name: string, status: ClusterStatus): object {
  return {
    name,
    isolation: status.isolation,
    kernelRules: !status.hasProxiedServices,
    speed: status.speed,
    components: status.components.map(({ name, pid, state, leader, restarts, impairments }) => ({
      name,
      pid: pid ?? null,
      state,
      leader,
      restarts,
      impairments,
    })),
    nodes: status.nodes.map(({ name, zone, pool, provisioning, hollow }) => ({
      name,
      zone,
      pool: pool ?? null,
      provisioning,
      hollow,
    })),
    urls: { api: status.apiUrl, dashboard: status.dashboardUrl, metrics: status.metricsUrl },
    faults: status.faults.map(({ atMs, verb, target, detail }) => ({
      at: new Date(atMs).toISOString(),
      verb,
      target,
      detail: detail ?? undefined,
    })),
    rules: rulesIn(status).map(({ fromMs, toMs, ...rule }) => ({
      ...rule,
      since: new Date(fromMs).toISOString(),
      until: toMs === undefined ? null : new Date(toMs).toISOString(),
    })),
    ports: status.ports.map(({ service, host, port, node }) => ({ service, host, port, node: node ?? null })),
  };
}

function asText(name: string, status: ClusterStatus): string {
  const hollow = new Set(status.nodes.flatMap((node) => (node.hollow ? [node.name] : [])));
  const noteOnNode = (node = ""): string[] => (hollow.has(node) ? ["hollow"] : []);
  const noteOn = (component: string): string[] =>
    component === HOLLOW_HOST
      ? [`holds ${plural(hollow.size, "hollow node")}`]
      : noteOnNode(nodeOf(component));
  const components = status.components.map(({ name, pid, state, leader, restarts, impairments }) => [
    name,
    String(pid ?? "-"),
    [state, ...(leader ? ["leader"] : []), ...impairments, ...noteOn(name ?? "")].join(", "),
    String(restarts),
  ]);
  const provisioningRows = status.nodes.flatMap(({ name, provisioning }) =>
    provisioning ? [[`node/${name}`, "-", ["provisioning", ...noteOnNode(name ?? "")].join(", "), "0"]] : [],
  );
  const addresses = [
    ["API", status.apiUrl],
    ["Dashboard", status.dashboardUrl],
    ["Metrics", status.metricsUrl],
    ...status.ports.map(({ service, host, port, node }) => [
      node ? `${service} at ${node}` : service,
      `${host || LOOPBACK_IP}:${port}`,
    ]),
  ];
  const rules = rulesIn(status)
    .filter(isInForce)
    .map((rule) => [describeFault(rule), impactText(rule)]);
  return [
    `Cluster ${name}: isolation ${status.isolation}, speed ${status.speed}`,
    formatTable([["COMPONENT", "PID", "STATE", "RESTARTS"], ...components, ...provisioningRows]),
    ...(rules.length > 0 ? [formatTable([["FAULT", "HAS STRUCK"], ...rules])] : []),
    formatTable(addresses),
  ].join("\n\n");
}

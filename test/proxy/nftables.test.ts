// The Services table in a real kernel, at sizes that need many transactions. The namespace holds nothing else.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { nsenterFlags } from "#host/nsenter";
import { provideNetfilter } from "#launcher/preflight/netfilter";
import { NetworkNamespace } from "#netfilter/network-namespace";
import { NamespaceRules } from "../../services/proxy/kernel/namespace-rules.ts";
import { TABLE } from "../../services/proxy/kernel/statements.ts";

async function emptyNamespace() {
  const holder = spawn("unshare", ["-Urn", "sh", "-c", "echo; exec cat"]);
  onTestFinished(() => void holder.stdin.end());
  await once(holder.stdout, "data");
  const enter = ["nsenter", ...nsenterFlags(holder.pid, ["user", "net"]), "--preserve-credentials"];
  return new NetworkNamespace(await provideNetfilter(() => {}), enter);
}

const ipOf = (prefix, n) => `${prefix}.${n >> 8}.${n & 255}`;

function frontendsOf(n, endpointCount, podPort, affinity) {
  const addresses = Array.from({ length: endpointCount }, (_, pod) => `${ipOf("10.244", pod)}:${podPort}`);
  const action = { type: "forward", addresses, hollowCount: 0, masquerades: false, affinity };
  const ip = ipOf("10.96", n);
  return [
    { scope: "address", ip },
    { scope: "all", ip, protocol: "TCP", port: 80, action },
  ];
}

const servicesWith = (podPort) =>
  new Map([
    ...Array.from({ length: 300 }, (_, n) => [`small-${n}`, frontendsOf(n, 3, podPort)]),
    ["large", frontendsOf(5000, 2100, podPort)],
    ["sticky", frontendsOf(5001, 100, podPort, { id: "sticky", seconds: 600 })],
  ]);

test("large tables are built, changed, taken over by a new proxy and emptied, and affinities last", async () => {
  const namespace = await emptyNamespace();
  let services = servicesWith(8080);
  const source = {
    nodeIndex: 1,
    serviceKeys: () => services.keys(),
    frontendsOf: (key) => services.get(key) ?? [],
  };
  const changeTo = (rules, next) => {
    for (const key of services.keys()) rules.markChanged(key);
    services = next;
    return rules.sync();
  };
  const listing = () => namespace.nft(`list table ${TABLE}`);
  const countIn = (text, pattern) => text.match(pattern)?.length ?? 0;
  const endpointsIn = (text) =>
    [/ \. 8080/g, /:8080/g, / \. 9090/g, /:9090/g].map((each) => countIn(text, each));

  const first = new NamespaceRules(namespace, source);
  await first.sync();
  expect(endpointsIn(await listing())).toEqual([3000, 200, 0, 0]);
  await changeTo(first, servicesWith(9090));
  const changed = await listing();
  expect(endpointsIn(changed)).toEqual([0, 0, 3000, 200]);

  await namespace.nft(`add element ${TABLE} ${/clients-\w+/.exec(changed)[0]} { 10.1.2.3 }`);
  const second = new NamespaceRules(namespace, source);
  await second.sync();
  const takenOver = await listing();
  expect(endpointsIn(takenOver)).toEqual([0, 0, 3000, 200]);
  expect([countIn(takenOver, /-g1\b/g), countIn(takenOver, /10\.1\.2\.3/g)]).toEqual([0, 1]);

  await changeTo(second, new Map());
  expect(countIn(await listing(), /goto|clients-|one-of-|dnat (ip )?to/g)).toBe(0);
});

test("an error of nft names its cause", async () => {
  const namespace = await emptyNamespace();
  await expect(namespace.nft("add table ip t\nflush chain ip t absent")).rejects.toThrow(
    "No such file or directory",
  );
});

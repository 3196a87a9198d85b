import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { samplesNamed } from "#telemetry/exposition";
import { connectionCounter, openConnectionsIn } from "./connection-counts.ts";

function line(client, called, reached) {
  const [[ip, port], [toIp, toPort]] = [called, reached].map((address) => address.split(":"));
  return `tcp      6 431999 ESTABLISHED src=${client} dst=${ip} sport=40000 dport=${port} src=${toIp} dst=${client} sport=${toPort} dport=40000 [ASSURED] mark=0 use=1\n`;
}

const POD = "10.244.2.2:8080";

test.each([
  ["a call to a ClusterIP", line("10.244.1.2", "10.96.0.5:80", POD), false, 1],
  ["a call to a node port", line("10.200.0.5", "10.200.0.11:30080", POD), false, 1],
  ["the same call where the pod is", line("10.244.1.2", POD, POD), false, 0],
  ["a call to a hostPort", line("10.244.1.2", "10.200.0.12:7080", POD), false, 0],
  ["a call that is passed to a node port", line("10.200.0.1", "10.97.0.5:80", "10.200.0.11:30080"), true, 0],
  ["load, where it starts", line("10.200.0.4", POD, POD), true, 1],
  ["load, where it arrives", line("10.200.0.4", POD, POD), false, 0],
])("open connections: %s", (_name, listing, isControlPlane, count) => {
  expect(openConnectionsIn(listing, isControlPlane)).toBe(count);
});

test("the total keeps what a node counted before it died, and adds what it counts after it boots", async () => {
  const siteWith = (state) => ({
    isControlPlane: false,
    namespace: {
      async nft() {
        if (state.isDead) throw new Error("no such process");
        return `table ip t {\n\tcounter routed {\n\t\tpackets ${state.routed} bytes 60\n\t}\n}\n`;
      },
      conntrack: async () => line("10.244.1.2", "10.96.0.5:80", POD),
    },
  });
  const [metrics, state] = [new Registry(), { routed: 5 }];
  let site = siteWith(state);
  const update = connectionCounter(metrics, () => [site]);
  const scrape = async () => {
    await Promise.all([update(), update()]);
    const page = await metrics.metrics();
    return ["connections_total", "open_connections"].map(
      (name) => samplesNamed(page, `kubedrill_proxy_${name}`)[0].value,
    );
  };
  expect(await scrape()).toEqual([5, 1]);
  state.routed = 7;
  expect(await scrape()).toEqual([7, 1]);
  state.isDead = true;
  expect(await scrape()).toEqual([7, 0]);
  site = siteWith({ routed: 2 });
  expect(await scrape()).toEqual([9, 1]);
});

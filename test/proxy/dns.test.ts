import { Resolver } from "node:dns/promises";
import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { formatAddress } from "#protocol/names/network";
import { serveDns } from "../../services/proxy/dns/server.ts";
import { DnsZone } from "../../services/proxy/dns/zone.ts";
import { hostSockets } from "../../services/proxy/host-sockets.ts";
import { anEndpoint, aService, aSlice, cachesOf } from "../../services/proxy/services.fixtures.ts";
import { freeEndpoint } from "../support/servers.ts";

test("a real resolver reads our answers, over TCP when one is too long for UDP", async () => {
  const endpoints = Array.from({ length: 200 }, (_, n) => anEndpoint(n));
  const zone = new DnsZone(
    cachesOf(aService("web"), aService("big", { clusterIP: "None" }), aSlice("big", endpoints)),
  );
  const address = await freeEndpoint();
  const deps = testDeps();
  await serveDns(address, zone, { ...deps, sockets: hostSockets(deps) });
  const resolver = new Resolver();
  resolver.setServers([formatAddress(address)]);

  const web = "web.default.svc.cluster.local";
  expect(await resolver.resolve4(web)).toEqual(["10.96.0.5"]);
  expect(await resolver.resolveSrv(`_http._tcp.${web}`)).toMatchObject([{ name: web, port: 80 }]);
  expect(new Set(await resolver.resolve4("big.default.svc.cluster.local")).size).toBe(200);
  await expect(resolver.resolve6(web)).rejects.toMatchObject({ code: "ENODATA" });
  await expect(resolver.resolve4(`no.${web}`)).rejects.toMatchObject({ code: "ENOTFOUND" });
});

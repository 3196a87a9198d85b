import * as dns from "dns-packet";
import fc from "fast-check";
import { expect, test } from "vitest";
import { anEndpoint, aService, aSlice, cachesOf } from "../services.fixtures.ts";
import { respond } from "./respond.ts";
import { DnsZone } from "./zone.ts";

const SVC = "default.svc.cluster.local";
const headless = (name) => aService(name, { clusterIP: "None" });
const alias = (name, externalName) =>
  aService(name, { type: "ExternalName", clusterIP: undefined, externalName });
const zone = new DnsZone(
  cachesOf(
    aService("web"),
    headless("db"),
    aSlice("db", [anEndpoint(1, {}, { hostname: "db-0" }), anEndpoint(2), anEndpoint(3, { ready: false })]),
    headless("empty"),
    headless("big"),
    aSlice(
      "big",
      Array.from({ length: 60 }, (_, n) => anEndpoint(n)),
    ),
    alias("inner", `web.${SVC}.`),
    alias("outer", "db.example.com"),
    alias("loop", `loop.${SVC}`),
  ),
);

const query = (name, type, rest = {}) =>
  dns.encode({ id: 7, type: "query", questions: [{ name, type }], ...rest });
const ask = (message, transport = "udp") => dns.decode(respond(zone, message, transport, () => 0));

test.each([
  [`web.${SVC}`, "A", ["10.96.0.5"]],
  [`WEB.${SVC}`, "A", ["10.96.0.5"]],
  [`web.${SVC}`, "AAAA", []],
  [`db.${SVC}`, "A", ["10.244.1.1", "10.244.1.2"]],
  [`db-0.db.${SVC}`, "A", ["10.244.1.1"]],
  [`10-244-1-2.db.${SVC}`, "A", ["10.244.1.2"]],
  ["10-244-1-9.default.pod.cluster.local", "A", ["10.244.1.9"]],
  [`_http._tcp.web.${SVC}`, "SRV", [`web.${SVC}:80`]],
  [`_http._tcp.db.${SVC}`, "SRV", [`db-0.db.${SVC}:8080`, `10-244-1-2.db.${SVC}:8080`]],
  [`inner.${SVC}`, "A", [`web.${SVC}`, "10.96.0.5"]],
  [`outer.${SVC}`, "A", ["db.example.com"]],
  ["5.0.96.10.in-addr.arpa", "PTR", [`web.${SVC}`]],
  ["1.1.244.10.in-addr.arpa", "PTR", [`db-0.db.${SVC}`, `10-244-1-1.big.${SVC}`]],
  ["99.1.244.10.in-addr.arpa", "PTR", "NXDOMAIN"],
  ["host.kubedrill.internal", "A", ["10.200.0.2"]],
  [SVC, "A", []],
  [`empty.${SVC}`, "A", "NXDOMAIN"],
  [`10-244-1-3.db.${SVC}`, "A", "NXDOMAIN"],
  [`_http._udp.web.${SVC}`, "SRV", "NXDOMAIN"],
  // A resolver tries these on its way down the search path, and goes on only after NXDOMAIN.
  [`web.default.${SVC}`, "A", "NXDOMAIN"],
  ["web.svc.cluster.local", "A", "NXDOMAIN"],
  ["example.com", "A", "NXDOMAIN"],
  [`loop.${SVC}`, "A", "SERVFAIL"],
])("%s %s gives %j", (name, type, want) => {
  const { id, rcode, answers } = ask(query(name, type));
  const data = answers.map(({ data }) => (data.target ? `${data.target}:${data.port}` : data));
  expect([id, rcode === "NOERROR" ? data : rcode]).toEqual([7, want]);
});

test("a long answer is cut to fit a datagram, and whole over TCP or with EDNS", () => {
  const plain = query(`big.${SVC}`, "A");
  const edns = query(`big.${SVC}`, "A", { additionals: [{ type: "OPT", name: ".", udpPayloadSize: 4096 }] });
  expect(respond(zone, plain, "udp", () => 0).length).toBeLessThanOrEqual(512);
  expect(ask(plain).flag_tc).toBe(true);
  for (const whole of [ask(plain, "tcp"), ask(edns)])
    expect([whole.flag_tc, whole.answers.length]).toEqual([false, 60]);
});

test("a response gets no reply, and a mangled query none or one with its id", () => {
  expect(respond(zone, dns.encode({ id: 1, type: "response" }), "udp", () => 0)).toBeUndefined();
  const whole = query(`web.${SVC}`, "A");
  const edits = fc.array(fc.tuple(fc.integer({ min: 2, max: whole.length - 1 }), fc.nat(255)), {
    maxLength: 4,
  });
  const property = fc.property(edits, (changes) => {
    const mangled = Buffer.from(whole);
    for (const [at, byte] of changes) mangled[at] = byte;
    expect(respond(zone, mangled, "udp", () => 0)?.readUInt16BE() ?? 7).toBe(7);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

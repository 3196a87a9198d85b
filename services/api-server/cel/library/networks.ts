// Upstream: staging/src/k8s.io/apiserver/pkg/cel/library/ip.go and cidr.go.
import { isIP, SocketAddress } from "node:net";
import { BOOL, func, INT, method, OpaqueType, STRING, succeeds } from "../overloads.ts";

interface Ip {
  /** 32 or 128. */
  readonly width: number;
  readonly bits: bigint;
}

interface Cidr extends Ip {
  readonly prefixLength: number;
}

const sameIp = (a: Ip, b: Ip): boolean => a.width === b.width && a.bits === b.bits;

const IP = new OpaqueType<Ip>("net.IP", { equals: sameIp });
const CIDR = new OpaqueType<Cidr>("net.CIDR", {
  equals: (a, b) => sameIp(a, b) && a.prefixLength === b.prefixLength,
});

const joinBits = (parts: readonly string[], width: bigint, prefix = ""): bigint =>
  parts.reduce((bits, part) => (bits << width) | BigInt(prefix + part), 0n);

function parseIp(text: string): Ip {
  const family = text.includes("%") ? 0 : isIP(text);
  if (family === 4) return { width: 32, bits: joinBits(text.split("."), 8n) };
  if (family === 0)
    throw new Error(`IP Address ${JSON.stringify(text)} parse error during conversion from string`);
  // URL rewrites a trailing IPv4 address as two groups.
  const [head = [], tail = []] = new URL(`http://[${text}]`).hostname
    .slice(1, -1)
    .split("::")
    .map((half) => half.split(":").filter(Boolean));
  const zeros = Array.from({ length: 8 - head.length - tail.length }, () => "0");
  const bits = joinBits([...head, ...zeros, ...tail], 16n, "0x");
  if (bits >> 32n === 0xffffn)
    throw new Error(`IPv4-mapped IPv6 address ${JSON.stringify(text)} is not allowed`);
  return { width: 128, bits };
}

function formatIp({ width, bits }: Ip): string {
  const digits = bits.toString(16).padStart(width / 4, "0");
  if (width === 32) return [...Buffer.from(digits, "hex")].join(".");
  return new SocketAddress({ family: "ipv6", address: digits.replaceAll(/.{4}(?!$)/g, "$&:") }).address;
}

function parseCidr(text: string): Cidr {
  const [, address = "", length] = /^(.*)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const ip = length === undefined ? undefined : parseIp(address);
  if (ip && Number(length) <= ip.width) return { ...ip, prefixLength: Number(length) };
  throw new Error(`network address parse error during conversion from string: ${JSON.stringify(text)}`);
}

function masked(cidr: Cidr): Cidr {
  const hostBits = BigInt(cidr.width - cidr.prefixLength);
  return { ...cidr, bits: (cidr.bits >> hostBits) << hostBits };
}

const containsIp = (cidr: Cidr, ip: Ip): boolean =>
  cidr.width === ip.width && sameIp(masked(cidr), masked({ ...ip, prefixLength: cidr.prefixLength }));

const containsCidr = (outer: Cidr, inner: Cidr): boolean =>
  outer.prefixLength <= inner.prefixLength && containsIp(outer, inner);

function within(...ranges: string[]): (ip: Ip) => boolean {
  const cidrs = ranges.map(parseCidr);
  return (ip) => cidrs.some((cidr) => containsIp(cidr, ip));
}

const LOOPBACK = ["127.0.0.0/8", "::1/128"];
const LINK_LOCAL = ["169.254.0.0/16", "fe80::/10"];
const MULTICAST = ["224.0.0.0/4", "ff00::/8"];
const isNotGlobal = within(...LOOPBACK, ...LINK_LOCAL, ...MULTICAST, "255.255.255.255/32");

export const NETWORK_FUNCTIONS = [
  func("ip", [STRING], IP, parseIp),
  func("isIP", [STRING], BOOL, (text) => succeeds(() => parseIp(text))),
  func("ip.isCanonical", [STRING], BOOL, (text) => formatIp(parseIp(text)) === text),
  func("string", [IP], STRING, formatIp),
  method("family", [IP], INT, ({ width }) => (width === 32 ? 4n : 6n)),
  method("isUnspecified", [IP], BOOL, ({ bits }) => bits === 0n),
  method("isLoopback", [IP], BOOL, within(...LOOPBACK)),
  method("isLinkLocalUnicast", [IP], BOOL, within(...LINK_LOCAL)),
  method("isLinkLocalMulticast", [IP], BOOL, ({ width, bits }) =>
    width === 32 ? bits >> 8n === 0xe00000n : ((bits >> 112n) & 0xff0fn) === 0xff02n,
  ),
  method("isGlobalUnicast", [IP], BOOL, (ip) => ip.bits !== 0n && !isNotGlobal(ip)),

  func("cidr", [STRING], CIDR, parseCidr),
  func("isCIDR", [STRING], BOOL, (text) => succeeds(() => parseCidr(text))),
  func("string", [CIDR], STRING, (cidr) => `${formatIp(cidr)}/${cidr.prefixLength}`),
  method("containsIP", [CIDR, IP], BOOL, containsIp),
  method("containsIP", [CIDR, STRING], BOOL, (cidr, text) => containsIp(cidr, parseIp(text))),
  method("containsCIDR", [CIDR, CIDR], BOOL, containsCidr),
  method("containsCIDR", [CIDR, STRING], BOOL, (cidr, text) => containsCidr(cidr, parseCidr(text))),
  method("ip", [CIDR], IP, (cidr) => cidr),
  method("masked", [CIDR], CIDR, masked),
  method("prefixLength", [CIDR], INT, ({ prefixLength }) => BigInt(prefixLength)),
];

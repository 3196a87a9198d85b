import * as dns from "dns-packet";
import { CLUSTER_DOMAIN } from "#protocol/names/network";
import { TTL_SECONDS, type DnsZone } from "./zone.ts";

const RCODE = { ok: 0, formatError: 1, serverFailure: 2, noSuchName: 3, notImplemented: 4 };
const OPCODE_BITS = 0x7800;
const PLAIN_UDP_BYTES = 512;
const MAX_BYTES = { udp: 4096, tcp: 65_535 };
const MAX_ALIASES = 8;

const SOA: dns.Answer = {
  type: "SOA",
  name: CLUSTER_DOMAIN,
  ttl: TTL_SECONDS,
  data: {
    mname: `ns.dns.${CLUSTER_DOMAIN}`,
    rname: `hostmaster.${CLUSTER_DOMAIN}`,
    serial: 1,
    minimum: TTL_SECONDS,
  },
};

/** Builds the reply to one DNS message. Undefined if the message is not a query. */
export function respond(
  zone: DnsZone,
  message: Buffer,
  transport: keyof typeof MAX_BYTES,
  random: () => number,
): Buffer | undefined {
  const query = decodeQuery(message);
  if (!query) return undefined;
  const { id, flags = 0, questions = [], additionals = [] } = query;
  const header = (rcode: number): dns.Packet => ({
    id,
    type: "response",
    flags:
      (flags & (dns.RECURSION_DESIRED | OPCODE_BITS)) |
      dns.AUTHORITATIVE_ANSWER |
      dns.RECURSION_AVAILABLE |
      rcode,
  });
  const [question] = questions;
  if (flags & OPCODE_BITS) return dns.encode(header(RCODE.notImplemented));
  if (!question || questions.length > 1) return dns.encode(header(RCODE.formatError));

  const { rcode, answers } = resolve(zone, question, random);
  const edns = additionals.find((record) => record.type === "OPT");
  const udpBytes = Math.min(Math.max(edns?.udpPayloadSize ?? 0, PLAIN_UDP_BYTES), MAX_BYTES.udp);
  const reply = {
    ...header(rcode),
    questions,
    authorities: answers.length === 0 ? [SOA] : [],
    additionals: edns ? [{ ...edns, udpPayloadSize: MAX_BYTES.udp, options: [] }] : [],
  };
  return dns.encode(withAnswers(reply, answers, transport === "udp" ? udpBytes : MAX_BYTES.tcp));
}

function decodeQuery(message: Buffer): dns.Packet | undefined {
  try {
    const packet = dns.decode(message);
    return packet.type === "query" ? packet : undefined;
  } catch {
    return undefined;
  }
}

/** Answers a question, following CNAME records within the cluster. Names outside the cluster are not resolved. */
function resolve(
  zone: DnsZone,
  question: dns.Question,
  random: () => number,
): { rcode: number; answers: dns.Answer[] } {
  const aliases: dns.Answer[] = [];
  for (let name = question.name; aliases.length <= MAX_ALIASES;) {
    const records = zone.records(name);
    if (!records) return { rcode: aliases.length > 0 ? RCODE.ok : RCODE.noSuchName, answers: aliases };
    const [first] = records;
    if (first?.type !== "CNAME" || question.type === "CNAME") {
      // Most clients take the first address, so rotating them spreads a headless Service's load.
      const found = records.filter(({ type }) => type === question.type);
      const rotated = found.splice(Math.floor(random() * found.length));
      return { rcode: RCODE.ok, answers: [...aliases, ...rotated, ...found] };
    }
    aliases.push(first);
    name = first.data;
  }
  return { rcode: RCODE.serverFailure, answers: [] };
}

/** Adds as many answers as fit. If some do not, the truncation flag tells the client to ask again over TCP. */
function withAnswers(reply: dns.Packet, answers: readonly dns.Answer[], maxBytes: number): dns.Packet {
  const emptyBytes = dns.encodingLength({});
  let bytes = dns.encodingLength(reply);
  const fitting: dns.Answer[] = [];
  for (const answer of answers) {
    bytes += dns.encodingLength({ answers: [answer] }) - emptyBytes;
    if (bytes > maxBytes) break;
    fitting.push(answer);
  }
  const truncated = fitting.length < answers.length ? dns.TRUNCATED_RESPONSE : 0;
  return { ...reply, answers: fitting, flags: (reply.flags ?? 0) | truncated };
}

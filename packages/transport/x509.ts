// Issues ECDSA certificates, as RFC 5280 lays them out. An X.509 library takes longer to load and run than a small
// program takes to start, and this is on the path of every cold start.
import type { KeyObject } from "node:crypto";

const [BOOLEAN, INTEGER, BIT_STRING, OCTET_STRING, OID] = [0x01, 0x02, 0x03, 0x04, 0x06];
const [UTF8_STRING, UTC_TIME, GENERALIZED_TIME, SEQUENCE, SET] = [0x0c, 0x17, 0x18, 0x30, 0x31];
/** Context tags, whose meaning depends on their place. */
const [KEY_IDENTIFIER, DNS_NAME, IP_ADDRESS, VERSION, EXTENSIONS] = [0x80, 0x82, 0x87, 0xa0, 0xa3];

const OIDS = {
  ecdsaWithSha256: "2a8648ce3d040302",
  commonName: "550403",
  subjectKeyIdentifier: "551d0e",
  keyUsage: "551d0f",
  subjectAltName: "551d11",
  basicConstraints: "551d13",
  authorityKeyIdentifier: "551d23",
  extendedKeyUsage: "551d25",
  serverAuth: "2b06010505070301",
  clientAuth: "2b06010505070302",
};

function derLength(length: number): number[] {
  if (length < 0x80) return [length];
  if (length < 0x100) return [0x81, length];
  return [0x82, length >> 8, length & 0xff];
}

/** Encodes one DER value of under 64 KiB. */
function der(tag: number, ...parts: readonly (Buffer | string)[]): Buffer {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from([tag, ...derLength(body.length)]), body]);
}

const oid = (name: keyof typeof OIDS): Buffer => der(OID, Buffer.from(OIDS[name], "hex"));
const TRUE = der(BOOLEAN, Buffer.of(0xff));

const extension = (name: keyof typeof OIDS, value: Buffer, isCritical = false): Buffer =>
  der(SEQUENCE, oid(name), isCritical ? TRUE : "", der(OCTET_STRING, value));

/** The subject or the issuer of a certificate. */
export interface KeyHolder {
  readonly commonName: string;
  readonly publicKey: KeyObject;
  readonly privateKey: KeyObject;
  readonly keyId: Buffer;
}

export function newKeyHolder(commonName: string): KeyHolder {
  const { generateKeyPairSync, randomBytes } = process.getBuiltinModule("node:crypto");
  return { commonName, keyId: randomBytes(19), ...generateKeyPairSync("ec", { namedCurve: "P-256" }) };
}

export const keyPemOf = ({ privateKey }: KeyHolder): string =>
  privateKey.export({ type: "pkcs8", format: "pem" }).toString();

export interface CertificateUse {
  readonly isAuthority?: boolean;
  readonly purpose?: "serverAuth" | "clientAuth";
  readonly dnsNames?: readonly string[];
  readonly ipv4Addresses?: readonly string[];
}

function extensionsOf(subject: KeyHolder, issuer: KeyHolder, use: CertificateUse): Buffer[] {
  const { isAuthority, purpose, dnsNames = [], ipv4Addresses = [] } = use;
  // The count of unused bits, and then digitalSignature with or without keyCertSign.
  const keyUsage = isAuthority ? Buffer.of(2, 0x84) : Buffer.of(7, 0x80);
  const names = [
    ...dnsNames.map((name) => der(DNS_NAME, name)),
    ...ipv4Addresses.map((ip) => der(IP_ADDRESS, Buffer.from(ip.split(".").map(Number)))),
  ];
  return [
    extension("basicConstraints", der(SEQUENCE, isAuthority ? TRUE : ""), true),
    extension("keyUsage", der(BIT_STRING, keyUsage), true),
    // Python 3.13 refuses a chain without these two.
    extension("subjectKeyIdentifier", der(OCTET_STRING, subject.keyId)),
    extension("authorityKeyIdentifier", der(SEQUENCE, der(KEY_IDENTIFIER, issuer.keyId))),
    ...(purpose ? [extension("extendedKeyUsage", der(SEQUENCE, oid(purpose)))] : []),
    ...(names.length > 0 ? [extension("subjectAltName", der(SEQUENCE, ...names))] : []),
  ];
}

const nameOf = ({ commonName }: KeyHolder): Buffer =>
  der(SEQUENCE, der(SET, der(SEQUENCE, oid("commonName"), der(UTF8_STRING, commonName))));

/** Returns a certificate in PEM. It never expires. */
export function issueCertificate(subject: KeyHolder, issuer: KeyHolder, use: CertificateUse): string {
  const { sign, X509Certificate } = process.getBuiltinModule("node:crypto");
  const algorithm = der(SEQUENCE, oid("ecdsaWithSha256"));
  const body = der(
    SEQUENCE,
    der(VERSION, der(INTEGER, Buffer.of(2))),
    der(INTEGER, Buffer.of(1), subject.keyId),
    algorithm,
    nameOf(issuer),
    der(SEQUENCE, der(UTC_TIME, "200101000000Z"), der(GENERALIZED_TIME, "99991231235959Z")),
    nameOf(subject),
    subject.publicKey.export({ type: "spki", format: "der" }),
    der(EXTENSIONS, der(SEQUENCE, ...extensionsOf(subject, issuer, use))),
  );
  const signature = der(BIT_STRING, Buffer.of(0), sign("sha256", body, issuer.privateKey));
  return new X509Certificate(der(SEQUENCE, body, algorithm, signature)).toString();
}

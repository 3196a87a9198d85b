// A self-signed certificate for an HTTPS port that was given none. An X.509 library would triple a program's start-up.
const SEQUENCE = 0x30;
const ECDSA_WITH_SHA256 = Buffer.from("300a06082a8648ce3d040302", "hex");
const COMMON_NAME = Buffer.from("0603550403", "hex");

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

export function selfSignedCertificate(commonName: string): { cert: string; key: string } {
  const { generateKeyPairSync, sign, X509Certificate } = process.getBuiltinModule("node:crypto");
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const name = der(SEQUENCE, der(0x31, der(SEQUENCE, COMMON_NAME, der(0x0c, commonName))));
  const serialNumber = der(0x02, "\x01");
  const validity = der(SEQUENCE, der(0x17, "200101000000Z"), der(0x18, "99991231235959Z"));
  const key = publicKey.export({ type: "spki", format: "der" });
  const body = der(SEQUENCE, serialNumber, ECDSA_WITH_SHA256, name, validity, name, key);
  const signature = der(0x03, "\0", sign("sha256", body, privateKey));
  return {
    cert: new X509Certificate(der(SEQUENCE, body, ECDSA_WITH_SHA256, signature)).toString(),
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
  };
}

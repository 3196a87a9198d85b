import "reflect-metadata";
import { KeyObject, randomBytes, webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";
import type { Moment } from "#base/time";
import type { ApiServerLaunch } from "#protocol/messages/launch";
import { LOOPBACK_IP } from "#protocol/names/network";

const DAY_MS = 86_400_000;
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** Makes the API server's self-signed certificate, which is the only one that the kubeconfig trusts. */
export async function makeCertificate(now: Moment): Promise<ApiServerLaunch["tls"]> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    serialNumber: `01${randomBytes(15).toString("hex")}`,
    name: "CN=kubedrill",
    notBefore: new Date(now.epochMs - DAY_MS),
    notAfter: new Date(now.epochMs + 365 * DAY_MS),
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature | x509.KeyUsageFlags.keyCertSign, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension([
        { type: "ip", value: LOOPBACK_IP },
        { type: "dns", value: "localhost" },
      ]),
    ],
  });
  return {
    certificatePem: certificate.toString("pem"),
    keyPem: KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString(),
  };
}

import "reflect-metadata";
import { KeyObject, randomBytes, webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";
import type { Moment } from "#base/time";
import { FRONT_PROXY_NAME, type ClusterPki, type KeyPair } from "#protocol/messages/pki";
import {
  CLUSTER_DOMAIN,
  CONTROL_PLANE_IP,
  KUBERNETES_SERVICE_IP,
  LOOPBACK_IP,
} from "#protocol/names/network";

const DAY_MS = 86_400_000;
/** A kept cluster keeps its certificates, so they last as long as kubeadm's CA does. */
const VALID_DAYS = 3650;
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const SERVICE_NAME = "kubernetes.default.svc";
const DNS_NAMES = [
  "localhost",
  "kubernetes",
  "kubernetes.default",
  SERVICE_NAME,
  `${SERVICE_NAME}.${CLUSTER_DOMAIN}`,
];
const ADDRESSES = [LOOPBACK_IP, KUBERNETES_SERVICE_IP, CONTROL_PLANE_IP];
const { digitalSignature, keyCertSign } = x509.KeyUsageFlags;

interface Holder {
  readonly name: string;
  readonly keys: webcrypto.CryptoKeyPair;
  readonly keyId: string;
}

async function newHolder(commonName: string): Promise<Holder> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  return { name: `CN=${commonName}`, keys, keyId: randomBytes(20).toString("hex") };
}

const keyPemOf = ({ keys }: Holder): string =>
  KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString();

async function issue(
  subject: Holder,
  issuer: Holder,
  now: Moment,
  ...extensions: x509.Extension[]
): Promise<KeyPair> {
  const isAuthority = subject === issuer;
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(15).toString("hex")}`,
    subject: subject.name,
    issuer: issuer.name,
    notBefore: new Date(now.epochMs - DAY_MS),
    notAfter: new Date(now.epochMs + VALID_DAYS * DAY_MS),
    signingAlgorithm: ALGORITHM,
    publicKey: subject.keys.publicKey,
    signingKey: issuer.keys.privateKey,
    extensions: [
      new x509.BasicConstraintsExtension(isAuthority, undefined, true),
      new x509.KeyUsagesExtension(isAuthority ? digitalSignature | keyCertSign : digitalSignature, true),
      // Python 3.13 refuses a chain without these two.
      isAuthority
        ? new x509.SubjectKeyIdentifierExtension(subject.keyId)
        : new x509.AuthorityKeyIdentifierExtension(issuer.keyId),
      ...extensions,
    ],
  });
  return { certificatePem: `${certificate.toString("pem")}\n`, keyPem: keyPemOf(subject) };
}

/** Makes a new cluster's certificates and keys. The CA's own key is dropped, so it can never sign another. */
export async function makePki(now: Moment): Promise<ClusterPki> {
  const [authority, server, proxy, signer] = await Promise.all([
    newHolder("kubernetes"),
    newHolder("kube-apiserver"),
    newHolder(FRONT_PROXY_NAME),
    newHolder("service-accounts"),
  ]);
  const names = new x509.SubjectAlternativeNameExtension([
    ...DNS_NAMES.map((value) => ({ type: "dns" as const, value })),
    ...ADDRESSES.map((value) => ({ type: "ip" as const, value })),
  ]);
  const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;
  const [ca, serving, frontProxy] = await Promise.all([
    issue(authority, authority, now),
    issue(server, authority, now, new x509.ExtendedKeyUsageExtension([serverAuth]), names),
    issue(proxy, proxy, now, new x509.ExtendedKeyUsageExtension([clientAuth])),
  ]);
  return { caCertificatePem: ca.certificatePem, serving, frontProxy, serviceAccountKeyPem: keyPemOf(signer) };
}

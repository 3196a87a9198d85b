import { FRONT_PROXY_NAME, type ClusterPki } from "#protocol/messages/pki";
import {
  CLUSTER_DOMAIN,
  CONTROL_PLANE_IP,
  KUBERNETES_SERVICE_IP,
  LOOPBACK_IP,
} from "#protocol/names/network";
import { issueCertificate, keyPemOf, newKeyHolder, type CertificateUse } from "#transport/x509";

const SERVICE_NAME = "kubernetes.default.svc";
const SERVING: CertificateUse = {
  purpose: "serverAuth",
  dnsNames: [
    "localhost",
    "kubernetes",
    "kubernetes.default",
    SERVICE_NAME,
    `${SERVICE_NAME}.${CLUSTER_DOMAIN}`,
  ],
  ipv4Addresses: [LOOPBACK_IP, KUBERNETES_SERVICE_IP, CONTROL_PLANE_IP],
};

/** Makes a new cluster's certificates and keys. The CA's own key is dropped, so it can never sign another. */
export function makePki(): ClusterPki {
  const authority = newKeyHolder("kubernetes");
  const server = newKeyHolder("kube-apiserver");
  const proxy = newKeyHolder(FRONT_PROXY_NAME);
  return {
    caCertificatePem: issueCertificate(authority, authority, { isAuthority: true }),
    serving: { certificatePem: issueCertificate(server, authority, SERVING), keyPem: keyPemOf(server) },
    frontProxy: {
      certificatePem: issueCertificate(proxy, proxy, { isAuthority: true, purpose: "clientAuth" }),
      keyPem: keyPemOf(proxy),
    },
    serviceAccountKeyPem: keyPemOf(newKeyHolder("service-accounts")),
  };
}

// The addresses and credentials of a simulated cluster. They name servers in memory, so none is a secret.
import { generateKeyPairSync } from "node:crypto";
import type { ClusterPki } from "#protocol/messages/pki";
import type { Endpoint } from "#protocol/names/endpoint";
import { CONTROL_PLANE_IP, IN_CLUSTER_API_ADDRESS, LOOPBACK_IP, nodeIp } from "#protocol/names/network";
import type { NodeConfig } from "#protocol/settings/cluster-config";

export const STORE: Endpoint = { host: LOOPBACK_IP, port: 2379, token: "store" };
export const BUS: Endpoint = { host: CONTROL_PLANE_IP, port: 4222, token: "bus" };
export const COMPONENTS_API: Endpoint = { host: CONTROL_PLANE_IP, port: 6444, token: "components" };
/** The Kubernetes API, with its clients' bearer token. */
export const KUBERNETES_API: Endpoint = { ...IN_CLUSTER_API_ADDRESS, token: "user" };
export const AGENT_TOKEN = "agents";

const NO_CERTIFICATE = { certificatePem: "A simulated cluster has no certificates.\n", keyPem: "" };
/** Nothing in memory speaks TLS, but tokens are really signed. */
export const PKI: ClusterPki = {
  caCertificatePem: NO_CERTIFICATE.certificatePem,
  serving: NO_CERTIFICATE,
  frontProxy: NO_CERTIFICATE,
  serviceAccountKeyPem: generateKeyPairSync("ec", { namedCurve: "P-256" })
    .privateKey.export({ type: "pkcs8", format: "pem" })
    .toString(),
};

export const agentEndpoint = ({ index }: NodeConfig): Endpoint => ({
  host: nodeIp(index),
  port: 10250,
  token: AGENT_TOKEN,
});
export const runtimeEndpoint = ({ index }: NodeConfig): Endpoint => ({
  host: nodeIp(index),
  port: 10010,
  token: "runtime",
});

export interface KubeconfigOptions {
  readonly clusterName: string;
  readonly url: string;
  readonly certificatePem: string;
  readonly token: string;
}

/** Returns a kubeconfig. It is JSON, which clients read as any other YAML. */
export function kubeconfigFor({ clusterName, url, certificatePem, token }: KubeconfigOptions): string {
  const name = `kubedrill-${clusterName}`;
  const cluster = {
    server: url,
    "certificate-authority-data": Buffer.from(certificatePem).toString("base64"),
  };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  };
  return `${JSON.stringify(config, null, 2)}\n`;
}

import { createSecureContext, type SecureContext } from "node:tls";
import type { Secret } from "#kube/types";

/** Reads the certificate and key in a Secret, or says what is wrong, in words that follow the Secret's name. */
export function parseCertificate(secret: Secret | undefined): {
  readonly context?: SecureContext;
  readonly fault?: string;
} {
  if (!secret) return { fault: "does not exist" };
  const [cert, key] = ["tls.crt", "tls.key"].map((name) => Buffer.from(secret.data?.[name] ?? "", "base64"));
  if (!cert?.length || !key?.length) return { fault: "lacks tls.crt or tls.key" };
  try {
    return { context: createSecureContext({ cert, key }) };
  } catch {
    return { fault: "holds no certificate with its matching key" };
  }
}

import { issueCertificate, keyPemOf, newKeyHolder } from "./x509.ts";

/** A certificate for an HTTPS port that was given none. */
export function selfSignedCertificate(commonName: string): { cert: string; key: string } {
  const holder = newKeyHolder(commonName);
  return { cert: issueCertificate(holder, holder, { isAuthority: true }), key: keyPemOf(holder) };
}

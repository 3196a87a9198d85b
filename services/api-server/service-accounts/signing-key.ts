// Signs and verifies JSON Web Tokens with ES256. Upstream: pkg/serviceaccount/jwt.go.
import { createHash, createPrivateKey, createPublicKey, sign, verify, type KeyObject } from "node:crypto";
import { RecentMap } from "#base/recent-map";

export const ALGORITHM = "ES256";
/** A JWT's signature is the two numbers side by side, where OpenSSL's is DER. */
const dsaEncoding = "ieee-p1363";
const MAX_REMEMBERED_TOKENS = 4096;

const encoded = (value: object): string => Buffer.from(JSON.stringify(value)).toString("base64url");

export class SigningKey<Claims extends object> {
  private readonly privateKey: KeyObject;
  private readonly publicKey: KeyObject;
  private readonly id: string;
  private readonly header: string;
  /** A client sends one token many times, and a signature takes longer to verify than most requests to serve. */
  private readonly verified = new RecentMap<Claims>(MAX_REMEMBERED_TOKENS);

  constructor(keyPem: string) {
    this.privateKey = createPrivateKey(keyPem);
    this.publicKey = createPublicKey(this.privateKey);
    const der = this.publicKey.export({ type: "spki", format: "der" });
    this.id = createHash("sha256").update(der).digest("base64url");
    this.header = encoded({ alg: ALGORITHM, kid: this.id });
  }

  /** The public key as a JSON Web Key. */
  get jwk(): object {
    return { use: "sig", kid: this.id, alg: ALGORITHM, ...this.publicKey.export({ format: "jwk" }) };
  }

  sign(claims: Claims): string {
    const signed = `${this.header}.${encoded(claims)}`;
    const signature = sign("sha256", Buffer.from(signed), { key: this.privateKey, dsaEncoding });
    return `${signed}.${signature.toString("base64url")}`;
  }

  /** Returns the claims of a token that this key signed, and undefined for any other text. */
  claimsOf(token: string): Claims | undefined {
    const remembered = this.verified.get(token);
    if (remembered) return remembered;
    const [header, payload = "", signature = "", ...more] = token.split(".");
    if (header !== this.header || more.length > 0) return undefined;
    const signed = Buffer.from(`${header}.${payload}`);
    const key = { key: this.publicKey, dsaEncoding } as const;
    if (!verify("sha256", signed, key, Buffer.from(signature, "base64url"))) return undefined;
    const claims = JSON.parse(Buffer.from(payload, "base64url").toString()) as Claims;
    this.verified.set(token, claims);
    return claims;
  }
}

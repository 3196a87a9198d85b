import type { Clock } from "#base/clock";
import type { KubeObject } from "#kube/types";
import type { Resource } from "#kube/resources";
import type { Authenticator } from "../auth/authenticators.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import { checkClaims, ISSUER, type Claims, type Lookup, type TokenCheck } from "./claims.ts";
import { SigningKey } from "./signing-key.ts";

/** Signs service account tokens, and checks them against the objects that they are bound to. */
export class ServiceAccountTokens {
  private loadedKey: SigningKey<Claims> | undefined;

  constructor(
    private readonly keyPem: string,
    private readonly cache: Pick<WatchCache, "collection">,
    private readonly clock: Clock,
  ) {}

  get key(): SigningKey<Claims> {
    return (this.loadedKey ??= new SigningKey(this.keyPem));
  }

  readonly lookup: Lookup = <T extends KubeObject>({ id }: Resource<T>, key: string) =>
    this.cache.collection(id).get(key)?.object as T | undefined;

  readonly authenticator: Authenticator = {
    name: "ServiceAccount",
    authenticate: (credentials) => {
      const check = credentials.type === "bearer" ? this.check(credentials.token, [ISSUER]) : undefined;
      return check && "user" in check ? check.user : undefined;
    },
  };

  /** Returns undefined for a text that is no token of this cluster's. */
  check(token: string, audiences: readonly string[]): TokenCheck | undefined {
    const claims = this.key.claimsOf(token);
    return claims && checkClaims({ token, claims }, audiences, this.lookup, this.clock.now());
  }
}

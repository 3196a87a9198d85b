// Upstream: pkg/kubelet/token/token_manager.go.
import type { Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import type { ApiClient } from "#component/api-client";
import { serviceAccounts } from "#kube/resources";
import type { Pod, ServiceAccountTokenProjection, TokenRequestStatus, Volume } from "#kube/types";
import { ConfigError } from "../config/config-lookup.ts";

const RENEW_AT_SHARE = 0.8;
const MAX_AGE_MS = 86_400_000;
const RENEWAL_RETRY = realSeconds(60);

type Projection = ServiceAccountTokenProjection;

export interface PodTokensDeps extends Pick<ComponentDeps, "clock" | "log"> {
  readonly api: Pick<ApiClient, "createSubresource">;
}

const keyOf = ({ audience = "", expirationSeconds }: Projection): string =>
  `${expirationSeconds}/${audience}`;

/** The service account tokens of one pod. Each is renewed in the background, so a mounted pod never waits for one. */
export class PodTokens {
  /** Kept as text, because a small Buffer keeps a whole slab of memory alive. */
  private readonly tokens = new Map<string, string>();
  private readonly renewals = new Map<string, Timer>();
  private isClosed = false;

  constructor(
    private readonly pod: Pod,
    private readonly deps: PodTokensDeps,
    private readonly onRenewed: () => void,
  ) {}

  readonly get = (projection: Projection): string | undefined => this.tokens.get(keyOf(projection));

  /** Gets the tokens that a volume projects and that are not known yet, and tells whether there were any. Throws ConfigError if one is refused. */
  async fetchFor({ projected }: Volume): Promise<boolean> {
    const known = this.tokens.size;
    for (const { serviceAccountToken: projection } of projected?.sources ?? []) {
      if (!projection || this.get(projection)) continue;
      await this.fetch(projection).catch((error: unknown) => {
        throw new ConfigError(`failed to fetch token: ${messageOf(error)}`);
      });
    }
    return this.tokens.size > known;
  }

  close(): void {
    this.isClosed = true;
    for (const renewal of this.renewals.values()) renewal.cancel();
  }

  private async fetch(projection: Projection): Promise<void> {
    const { audience, expirationSeconds = 3600 } = projection;
    const { namespace, name, uid } = this.pod.metadata;
    const account = { namespace, name: this.pod.spec.serviceAccountName ?? "default" };
    const boundObjectRef = { apiVersion: "v1", kind: "Pod", name, uid };
    const spec = { audiences: audience ? [audience] : [], expirationSeconds, boundObjectRef };
    const { status } = await this.deps.api.createSubresource<{ status: TokenRequestStatus }>(
      serviceAccounts,
      account,
      "token",
      { spec },
    );
    this.tokens.set(keyOf(projection), status.token);
    this.renewAfter(projection, Math.min(expirationSeconds * 1000 * RENEW_AT_SHARE, MAX_AGE_MS));
  }

  /** A token's life is in real time, whatever the cluster's speed. */
  private renewAfter(projection: Projection, ms: number): void {
    if (this.isClosed) return;
    const renew = (): void => {
      this.fetch(projection).then(this.onRenewed, (error: unknown) => {
        this.deps.log.warn({ pod: this.pod.metadata.name, reason: messageOf(error) }, "cannot renew a token");
        this.renewAfter(projection, RENEWAL_RETRY.ms);
      });
    };
    this.renewals.set(keyOf(projection), this.deps.clock.after(realMs(ms), renew));
  }
}

import type { IncomingHttpHeaders } from "node:http";
import type { StandInSetup } from "#protocol/messages/stand-in";
import { metricsPageOf } from "#protocol/messages/stand-in-decisions";
import type { App } from "./app.ts";
import { router } from "./decisions.ts";
import { HOPS_HEADER } from "./dependencies.ts";

export interface Reply {
  readonly status: 200 | 404 | 503;
  readonly body: string;
  readonly type?: string;
}

/** The headers on which a reply depends. */
export type RequestHeaders = Pick<IncomingHttpHeaders, "user-agent" | typeof HOPS_HEADER>;

export type ReplyTo = (url: string | undefined, headers: Partial<RequestHeaders>) => Promise<Reply>;

/** The text by which the stand-in identifies itself in its log and in every reply. */
export const bannerOf = ({ image, pod }: StandInSetup): string =>
  `kubedrill stand-in for image ${image} in pod ${pod}`;

/** Makes the function that answers HTTP requests, whichever server has read them. */
export function replier(setup: StandInSetup, app: App): ReplyTo {
  const routeOf = router(setup);
  const banner = bannerOf(setup);
  const ok: Reply = { status: 200, body: `${banner}: ok\n` };
  return async (url, headers) => {
    const route = routeOf(url, headers["user-agent"]);
    if (route === "metrics")
      return { status: 200, body: metricsPageOf(app), type: "text/plain; version=0.0.4" };
    if (route === "not-found") return { status: 404, body: `${banner}: no such path\n` };
    const hops = Number(headers[HOPS_HEADER]) || 0;
    const failure = await (route === "request" ? app.request(hops) : app.probe(route, hops));
    return failure === undefined ? ok : { status: 503, body: `${banner}: ${failure}\n` };
  };
}

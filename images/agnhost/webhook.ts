// `agnhost webhook`: an admission webhook, with those paths of the real program that apply to any kind.
import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { UserError } from "#base/errors";
import { Flags } from "../shared/flags.ts";
import { listen, pathOf, reply } from "../shared/listen.ts";
import { after, exitAsGoDoes, log, onStopSignal } from "../shared/process.ts";

interface Review {
  readonly apiVersion: string;
  readonly request: {
    readonly uid: string;
    readonly object?: { readonly metadata?: { readonly labels?: object } };
  };
}

const DELAY_MS = 5000;

function addLabel({ request: { object } }: Review): object {
  const patch = object?.metadata?.labels
    ? [{ op: "add", path: "/metadata/labels/added-label", value: "yes" }]
    : [{ op: "add", path: "/metadata/labels", value: { "added-label": "yes" } }];
  return {
    allowed: true,
    patchType: "JSONPatch",
    patch: Buffer.from(JSON.stringify(patch)).toString("base64"),
  };
}

const DECISIONS = new Map<string, (review: Review) => object | Promise<object>>([
  ["/add-label", addLabel],
  ["/always-deny", () => ({ allowed: false, status: { message: "this webhook denies all requests" } })],
  [
    "/always-allow-delay-5s",
    () => new Promise((resolve) => after(DELAY_MS, () => resolve({ allowed: true }))),
  ],
]);

async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const path = pathOf(request.url);
  const decide = DECISIONS.get(path);
  if (path === "/readyz") return reply(response, 200, "ok");
  if (!decide) return reply(response, 404, "404 page not found\n");
  const review = (await process.getBuiltinModule("node:stream/consumers").json(request)) as Review;
  const decision = { uid: review.request.uid, ...(await decide(review)) };
  const answered = { apiVersion: review.apiVersion, kind: "AdmissionReview", response: decision };
  reply(response, 200, JSON.stringify(answered), "application/json");
}

export async function webhook(args: readonly string[]): Promise<void> {
  const flags = new Flags(args, { "tls-cert-file": "", "tls-private-key-file": "", port: "443" });
  const [cert, key] = (["tls-cert-file", "tls-private-key-file"] as const).map((name) => {
    if (!flags.text(name)) throw new UserError(`--${name} is required`);
    return readFileSync(flags.text(name));
  });
  onStopSignal(exitAsGoDoes);
  const server = process.getBuiltinModule("node:https").createServer({ cert, key }, (request, response) => {
    answer(request, response).catch(() => reply(response, 400, "the request is not an AdmissionReview\n"));
  });
  server.keepAliveTimeout = 0;
  await listen(server, flags.port("port"));
  log(`kubedrill's agnhost is listening on ${flags.port("port")}`);
}

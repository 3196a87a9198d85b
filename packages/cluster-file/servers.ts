// The cluster file's `store` and `nats`.
import { z } from "zod";
import { SCHEMES, type ServerKind, type ServerSettings } from "#protocol/settings/servers";

const MAX_URLS = 9;

/** Says what is wrong with a server's URL. No message quotes the URL, which may hold a password. */
function problemOf(text: string, kind: ServerKind): string | undefined {
  const { plain, secure, port } = SCHEMES[kind];
  if (text.includes("@"))
    return `must hold no credentials; put them in files that the cluster file's ${kind} names`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const isValid =
    url &&
    (url.protocol === plain || url.protocol === secure) &&
    url.port !== "0" &&
    /^\w+:\/\/[^\s/?#]+\/?$/.test(text);
  return isValid ? undefined : `must be like ${plain}//HOST:${port} or ${secure}//HOST:${port}`;
}

export function urlListProblem(urls: readonly string[], kind: ServerKind): string | undefined {
  if (urls.length === 0 || urls.length > MAX_URLS) return `must be from 1 to ${MAX_URLS} URLs`;
  const problem = urls.map((url) => problemOf(url, kind)).find(Boolean);
  if (problem) return problem;
  return new Set(urls.map((url) => new URL(url).protocol)).size > 1 ? "must all use TLS, or none" : undefined;
}

export function serverSettings(kind: ServerKind): z.ZodType<ServerSettings> {
  const text = z.string().min(1, "must not be empty").optional();
  const tokenFile = kind === "nats" ? text : z.undefined("is for NATS alone").optional();
  return z
    .strictObject({
      urls: z.array(z.string()),
      caFile: text,
      certFile: text,
      keyFile: text,
      user: text,
      passwordFile: text,
      tokenFile,
    })
    .superRefine((settings, context) => {
      const refuse = (key: string, message: string): void =>
        context.addIssue({ code: "custom", path: [key], message });
      const problem = urlListProblem(settings.urls, kind);
      if (problem) return refuse("urls", problem);
      for (const [one, other] of [
        ["certFile", "keyFile"],
        ["user", "passwordFile"],
      ] as const) {
        if (settings[one] && !settings[other]) refuse(one, `needs ${other} beside it`);
        if (settings[other] && !settings[one]) refuse(other, `needs ${one} beside it`);
      }
      if (settings.user && settings.tokenFile) refuse("tokenFile", "cannot be used with a user");
      const { secure } = SCHEMES[kind];
      if ((settings.caFile ?? settings.certFile) && new URL(settings.urls[0] ?? "").protocol !== secure) {
        refuse("urls", `must start with ${secure}// for certificates to be used`);
      }
    });
}

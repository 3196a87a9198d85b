// An etcd or NATS cluster of the user's own: its settings in the cluster file, and what components need to reach
// it.
import { readFileSync } from "node:fs";
import { messageOf, UserError } from "#base/errors";
import type { Endpoint } from "../names/endpoint.ts";
import type { Address } from "../names/network.ts";

export const SCHEMES = {
  store: { plain: "http:", secure: "https:", port: 2379 },
  nats: { plain: "nats:", secure: "tls:", port: 4222 },
} as const;

export type ServerKind = keyof typeof SCHEMES;

export const SECRET_FILES = ["caFile", "certFile", "keyFile", "passwordFile", "tokenFile"] as const;

/** The servers as the cluster file names them. The settings hold no secret, only the paths of files that do. */
export interface ServerSettings extends Readonly<Partial<Record<(typeof SECRET_FILES)[number], string>>> {
  readonly urls: readonly string[];
  readonly user?: string;
}

export interface Tls {
  /** For each address, the name that its certificate must bear. The address may be the relay's. */
  readonly hosts: readonly string[];
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

/** The addresses and credentials of a replicated server. Any one of the addresses will do. */
export interface Servers {
  readonly addresses: readonly Address[];
  readonly tls?: Tls;
  readonly user?: string;
  readonly password?: string;
  readonly token?: string;
  /** For NATS: a prefix that keeps this cluster's messages apart from those of others on the same servers. */
  readonly subjectPrefix?: string;
}

/** Tells the user's own servers from the endpoint of one that the cluster runs. */
export const isExternal = (target: Servers | Endpoint): target is Servers => "addresses" in target;

export const asServers = (target: Servers | Endpoint): Servers =>
  isExternal(target) ? target : { addresses: [target], token: target.token };

export function readServers(kind: ServerKind, settings: ServerSettings): Servers {
  const read = (key: (typeof SECRET_FILES)[number]): string | undefined => {
    const path = settings[key];
    try {
      return path === undefined ? undefined : readFileSync(path, "utf8").replace(/\r?\n$/, "");
    } catch (error) {
      throw new UserError(`cannot read ${kind}.${key}: ${messageOf(error)}`);
    }
  };
  const urls = settings.urls.map((url) => new URL(url));
  const addresses = urls.map(({ hostname }, position) => ({
    host: hostname.replace(/^\[|\]$/g, ""),
    // URL leaves out a port that is its scheme's usual one.
    port: Number(/:(\d+)\/?$/.exec(settings.urls[position] ?? "")?.[1] ?? SCHEMES[kind].port),
  }));
  const hosts = addresses.map(({ host }) => host);
  const secure = urls[0]?.protocol === SCHEMES[kind].secure;
  return {
    addresses,
    tls: secure ? { hosts, ca: read("caFile"), cert: read("certFile"), key: read("keyFile") } : undefined,
    user: settings.user,
    password: read("passwordFile"),
    token: read("tokenFile"),
  };
}

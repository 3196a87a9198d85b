import { UserError } from "#base/errors";
import { HOST_ARCHITECTURE } from "#protocol/settings/node-traits";
import type { Descriptor, Platform } from "./documents.ts";

const ALIASES = new Map([
  ["x86_64", "amd64"],
  ["x86-64", "amd64"],
  ["aarch64", "arm64"],
]);
/** The variants that every CPU of an architecture runs. */
const BASE_VARIANTS = new Map([
  ["amd64", "v1"],
  ["arm64", "v8"],
]);

export const platformText = ({ os, architecture, variant }: Platform): string =>
  [os, architecture, variant].filter(Boolean).join("/");

export const runsOn = ({ os, architecture }: Platform, host = HOST_ARCHITECTURE as string): boolean =>
  os === "linux" && (ALIASES.get(architecture) ?? architecture) === host;

/** The entries of an index that suit this machine best. A signature or an attestation has the platform "unknown". */
export function suitedEntries(
  entries: readonly Descriptor[],
  host = HOST_ARCHITECTURE as string,
): Descriptor[] {
  const suited = entries.filter(({ platform }) => platform && runsOn(platform, host));
  const isBase = ({ platform }: Descriptor): boolean =>
    !platform?.variant || platform.variant === BASE_VARIANTS.get(host);
  const choices = [suited.filter(isBase), entries.filter(({ platform }) => !platform), suited];
  return choices.find(({ length }) => length > 0) ?? [];
}

/** The entry of an index for this machine. Throws if it has none. */
export function entryForHost(entries: readonly Descriptor[]): Descriptor {
  const [entry] = suitedEntries(entries);
  if (entry) return entry;
  const offered = entries.flatMap(({ platform }) =>
    platform && platform.os !== "unknown" ? [platformText(platform)] : [],
  );
  throw new UserError(
    `no match for platform in manifest: this machine is linux/${HOST_ARCHITECTURE}, ` +
      `and the image is for ${[...new Set(offered)].join(", ") || "nothing"}`,
  );
}

export function requireHostPlatform(platform: Platform): void {
  if (runsOn(platform)) return;
  const host = `linux/${HOST_ARCHITECTURE}`;
  throw new UserError(
    `the image is for ${platformText(platform)}, and this machine is ${host}; build it with --platform ${host}`,
  );
}

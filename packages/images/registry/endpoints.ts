import type { RegistryMirrors } from "#protocol/settings/image-store";
import { DEFAULT_REGISTRY } from "../image-name.ts";
import { isLoopback } from "./http.ts";

const DOCKER_HUB_API = "https://registry-1.docker.io";

/** A server that may have a registry's images. */
export interface Endpoint {
  /** The root of its API, with no last slash, such as `https://ghcr.io/v2`. */
  readonly base: string;
  /** For a mirror, the registry that it stands in for. */
  readonly upstream?: string;
  /** Whether to use it only if the endpoint before it does not speak HTTPS. */
  readonly isPlainFallback?: boolean;
}

function apiRootOf(mirror: string): string {
  const { origin, pathname } = new URL(mirror);
  const path = pathname.replace(/\/+$/, "");
  return origin + (/\/v2(\/|$)/.test(path) ? path : `${path}/v2`);
}

/** The servers to ask for a registry's images, in order. If a registry has mirrors, nothing else is asked. */
export function endpointsOf(registry: string, mirrors: RegistryMirrors = {}): Endpoint[] {
  const listed = Object.hasOwn(mirrors, registry) ? mirrors[registry] : mirrors["*"];
  if (listed) return listed.map((mirror) => ({ base: apiRootOf(mirror), upstream: registry }));
  if (registry === DEFAULT_REGISTRY) return [{ base: apiRootOf(DOCKER_HUB_API) }];
  const secure = { base: apiRootOf(`https://${registry}`) };
  // Docker and containerd also let a registry on this machine use plain HTTP.
  if (!isLoopback(new URL(secure.base))) return [secure];
  return [secure, { base: apiRootOf(`http://${registry}`), isPlainFallback: true }];
}

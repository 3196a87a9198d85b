import { newToken } from "#base/tokens";
import { sameJson } from "#kube/meta";
import type { SavedValue } from "#state/saved-value";
import type { PortPool } from "#transport/port-pool";

/** A port on the host's loopback, and a token for the server behind it, if that has none of its own. */
export interface HostAddress {
  readonly port: number;
  readonly token: string;
}

const NAMES = ["api", "store", "dashboard", "metrics"] as const;

export type HostAddresses = Readonly<Record<(typeof NAMES)[number], HostAddress>>;

/** Gives a cluster the addresses that it had before, as far as their ports are free, and saves them for its next start. */
export async function chooseAddresses(
  pool: Pick<PortPool, "take" | "retake">,
  saved: SavedValue<HostAddresses>,
): Promise<HostAddresses> {
  const before = saved.read();
  const chosen: Partial<Record<keyof HostAddresses, HostAddress>> = {};
  for (const name of NAMES) {
    const address = before?.[name];
    if (address && (await pool.retake(address.port))) chosen[name] = address;
  }
  // The program that has taken a port may have been sent its token, so a new port gets a new one.
  for (const name of NAMES) chosen[name] ??= { port: await pool.take(), token: newToken() };
  const addresses = chosen as HostAddresses;
  if (!sameJson(addresses, before)) saved.write(addresses);
  return addresses;
}

import type { Endpoint } from "#protocol/names/endpoint";
import { formatAddress } from "#protocol/names/network";

/** Returns the configuration file of the cluster's own nats-server. */
export const natsConfigFor = (bus: Endpoint): string =>
  `listen: "${formatAddress(bus)}"\nauthorization { token: "${bus.token}", timeout: 10 }\n`;

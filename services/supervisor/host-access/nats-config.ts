import type { Endpoint } from "#protocol/names/endpoint";
import { formatAddress } from "#protocol/names/network";

/** Returns the configuration file of the cluster's own nats-server. A system account would keep it busy with statistics. */
export const natsConfigFor = (bus: Endpoint): string =>
  `listen: "${formatAddress(bus)}"\nauthorization { token: "${bus.token}", timeout: 10 }\nno_system_account: true\n`;

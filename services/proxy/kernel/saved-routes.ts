import { rename, writeFile } from "node:fs/promises";
import type { ComponentDeps } from "#base/component-deps";
import { Mailbox } from "#component/mailbox";
import { savedRouteLine } from "#protocol/messages/gateway";
import type { RoutingTable } from "../routing/table.ts";
import { loadRouteOf } from "../traffic/gateway.ts";

/** Keeps a copy of the TCP routes in a file. The rules outlive the proxy, so load must be able to start without it. */
export function saveRoutesTo(path: string, table: RoutingTable, deps: ComponentDeps): void {
  const lines = new Map<string, string>();
  const handle = async (): Promise<undefined> => {
    await writeFile(`${path}.new`, [...lines.values()].join(""), { mode: 0o600 });
    await rename(`${path}.new`, path);
  };
  const mailbox = new Mailbox({ name: "saved-routes", handle }, deps);
  const update = (key: string): void => {
    const routes = table.routes(key).filter(({ protocol }) => protocol === "TCP");
    if (routes.length > 0) lines.set(key, savedRouteLine(key, routes.map(loadRouteOf)));
    else lines.delete(key);
    mailbox.add(path);
  };
  for (const key of table.serviceKeys()) update(key);
  mailbox.add(path);
  table.onChange(update);
}

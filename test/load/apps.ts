import { onTestFinished } from "vitest";
import { provideTool } from "#toolbox/provide";
import { PROJECT } from "../support/programs.ts";
import { startOrders } from "./orders-server.js";
import { app } from "../simulation/apps.ts";

/** Serves shop.v1.Orders on loopback until the test ends, and gives its port. */
export async function serveOrders(settings = {}) {
  const { server, port } = await startOrders("127.0.0.1:0", settings);
  onTestFinished(() => server.forceShutdown());
  return port;
}

/** Runs shop.v1.Orders, on grpc-js, in place of the image example.com/orders. */
export const ORDERS_RULE = {
  match: "example.com/orders",
  command: ["node", "test/load/orders-server.js"],
  directory: PROJECT,
};

/** A sound Deployment of the image example.com/NAME, and its Service on port 80. */
export const appObjects = (name, replicas) =>
  app(name, replicas, {}, { name, env: undefined, lifecycle: { preStop: { sleep: { seconds: 3 } } } });

/** The real k6, sending 20 requests a second. It exits with 99 if one fails, unless `isLax`. */
export const k6Command = async (duration, { host = "web", isLax = false } = {}) => [
  await provideTool("k6"),
  ...["run", "--quiet", "--no-usage-report", "--address=", "-e", `FOR=${duration}`, "-e", `HOST=${host}`],
  ...(isLax ? ["-e", "LAX=1"] : []),
  `${PROJECT}test/load/k6.js`,
];

import type { AddressInfo, Socket } from "node:net";
import { LOOPBACK_IP } from "#protocol/names/network";
import { listenUntouched } from "#transport/forward";
import type { SupervisedProcess } from "../processes/supervised-process.ts";

const MAX_WAITING = 64;

/** Holds the page's port, so that its process need run only while it has visitors. Gives the port. */
export async function openDashboardDoor(dashboard: SupervisedProcess): Promise<number> {
  let waiting = 0;
  const admit = async (socket: Socket): Promise<boolean> => {
    if (waiting > MAX_WAITING) return false;
    if (dashboard.state === "idle") dashboard.start();
    await dashboard.ready();
    return dashboard.send({ type: "connection", target: { host: LOOPBACK_IP, port } }, socket);
  };
  const server = await listenUntouched({ host: LOOPBACK_IP, port: 0 }, (socket) => {
    waiting++;
    void admit(socket.on("error", () => {}))
      .catch(() => false)
      .then((admitted) => {
        waiting--;
        if (!admitted) socket.destroy();
      });
  });
  const { port } = server.address() as AddressInfo;
  dashboard.setMaxListeners(2 * MAX_WAITING);
  dashboard.on("message", ({ type }) => type === "idle" && dashboard.rest());
  dashboard.rest();
  return port;
}

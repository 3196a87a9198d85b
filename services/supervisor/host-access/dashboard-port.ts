import type { Socket } from "node:net";
import { LOOPBACK_IP } from "#protocol/names/network";
import { listenPaused } from "#transport/forward";
import type { SupervisedProcess } from "../components/supervised-process.ts";

const MAX_WAITING_CONNECTIONS = 64;

/** Listens on the dashboard's behalf, so that its process need run only while it has visitors. */
export async function openDashboardPort(dashboard: SupervisedProcess, port: number): Promise<void> {
  let waiting = 0;
  const handOver = async (socket: Socket): Promise<boolean> => {
    if (waiting >= MAX_WAITING_CONNECTIONS) return false;
    waiting++;
    try {
      if (dashboard.state === "idle") dashboard.start();
      await dashboard.ready();
      return dashboard.handConnection(socket, { host: LOOPBACK_IP, port });
    } catch {
      return false;
    } finally {
      waiting--;
    }
  };
  const accept = async (socket: Socket): Promise<void> => {
    socket.on("error", () => {});
    const wasTaken = await handOver(socket);
    if (!wasTaken) socket.destroy();
  };
  await listenPaused({ host: LOOPBACK_IP, port }, (socket) => void accept(socket));
  // Each waiting connection listens for the dashboard's state.
  dashboard.setMaxListeners(2 * MAX_WAITING_CONNECTIONS);
  dashboard.makeIdle();
}

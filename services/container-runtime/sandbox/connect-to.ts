import { once } from "node:events";
import { connect, type Socket } from "node:net";

export async function connectTo(host: string, port: number): Promise<Socket> {
  const socket = connect({ host, port });
  await once(socket, "connect");
  return socket;
}

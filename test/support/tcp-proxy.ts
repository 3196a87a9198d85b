import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** A port on loopback that leads to `target`, for the running test. It can fail as a network does. */
export async function tcpProxyTo(target) {
  const sockets = new Set();
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return near.destroy();
    proxy.connections++;
    const far = connect(target.port, target.host);
    for (const socket of [near, far]) sockets.add(socket.setNoDelay().on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const proxy = {
    address: { host: "127.0.0.1", port: server.address().port },
    connections: 0,
    /** Open connections stay open and carry nothing, as when a firewall forgets them. New ones work. */
    silence() {
      for (const socket of sockets) socket.unpipe().resume();
    },
    /** Ends every connection, and refuses new ones until `mend`. */
    cut() {
      isCut = true;
      for (const socket of sockets) socket.destroy();
    },
    mend() {
      isCut = false;
    },
  };
  onTestFinished(() => {
    proxy.cut();
    server.close();
  });
  return proxy;
}

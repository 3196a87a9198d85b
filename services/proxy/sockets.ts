import type { RemoteInfo } from "node:dgram";
import type { Socket } from "node:net";
import type { ComponentDeps } from "#base/component-deps";
import type { Address } from "#protocol/names/network";
import type { Reply } from "#transport/listen";
import type { Backends } from "#transport/udp-relay";

export interface Listener {
  close(): void;
}

/** All that the proxy does with sockets. A caller that wants only its routing table can open none. */
export interface ProxySockets {
  /** Accepted sockets allow half-open connections, and already have a listener for errors. */
  listenTcp(address: Address, accept: (client: Socket) => void, maxConnections?: number): Promise<Listener>;
  listenUdp(
    address: Address,
    receive: (datagram: Buffer, from: RemoteInfo, reply: Reply) => void,
  ): Promise<Listener>;
  /** Forwards each client's datagrams to one of the backends, and its replies to the client. */
  relayUdp<Backend>(address: Address, backends: Backends<Backend>): Promise<Listener>;
  /** Starts a TCP connection that allows half-open use. The socket emits `connect` or `error`. */
  connect(address: Address, sourceIp?: string): Socket;
}

export interface SocketDeps extends ComponentDeps {
  readonly sockets: ProxySockets;
}

import { setTimeout as sleep } from "node:timers/promises";
import { errnoOf } from "#base/errors";
import type { StandInPort, StandInSetup } from "#protocol/messages/stand-in";
import { serveUdp } from "../shared/listen.ts";
import { network } from "../shared/network.ts";
import type { App } from "./app.ts";
import { Connection, type Port } from "./connection.ts";
import { KeepAlive } from "./keep-alive.ts";
import type { NodeServers, TcpProtocol } from "./node-servers.ts";
import { listenRaw, type RawSocket } from "./raw-sockets.ts";
import { replier, type ReplyTo } from "./replies.ts";

/** The servers on the stand-in's ports. */
export class Servers {
  private readonly tcp: { close(): void }[] = [];
  private readonly udp: { close(): void }[] = [];
  private readonly replyTo: ReplyTo;
  private readonly keepAlive = new KeepAlive();
  private readonly kept = new Set<Connection>();
  private connections = 0;
  private onLastClose?: () => void;
  private nodeServers?: NodeServers;

  constructor(
    private readonly setup: StandInSetup,
    private readonly app: App,
  ) {
    this.replyTo = replier(setup, app);
  }

  async listen(): Promise<void> {
    for (const port of this.setup.ports) await this.listenOn(port);
  }

  /** Closes each connection after its next reply, so that kept-alive clients move to another pod. */
  endKeepAlive(): void {
    this.keepAlive.isOn = false;
    this.nodeServers?.goAway();
  }

  /**
   * Refuses new connections, and closes the others after their next reply or once they are idle. To close one that
   * a client is about to reuse would fail that request, whatever the manifest says.
   */
  async close(): Promise<void> {
    this.endKeepAlive();
    for (const listener of this.tcp.splice(0)) listener.close();
    const graceMs = this.keepAlive.reusableForMs;
    if (graceMs > 0 && this.connections > 0)
      await Promise.race([new Promise<void>((resolve) => (this.onLastClose = resolve)), sleep(graceMs)]);
    for (const socket of this.udp.splice(0)) socket.close();
    for (const connection of this.kept) connection.closeIfIdle();
    this.nodeServers?.closeIdleConnections();
  }

  private async listenOn({ number, protocol, isGuess }: StandInPort): Promise<void> {
    if (protocol === "udp") {
      this.udp.push(await serveUdp(number, (message) => message));
      return;
    }
    const port = this.portFor(protocol);
    try {
      this.tcp.push(
        listenRaw(network.listenAddress(number), (accept) => {
          this.connections++;
          new Connection(accept, port);
        }),
      );
    } catch (error) {
      if (!isGuess || errnoOf(error) !== "EADDRINUSE") throw error;
    }
  }

  private portFor(protocol: TcpProtocol): Port {
    const { replyTo, keepAlive, kept } = this;
    const speaksHttp = protocol === "tcp" || protocol === "http";
    return {
      // Only Node's servers keep the ages of connections.
      answersSimpleRequests: speaksHttp && this.setup.profile.maxConnectionAge === undefined,
      replyTo,
      keepAlive,
      kept,
      handOver: (socket, unread, isHttp) => void this.handOver(socket, unread, isHttp ? "http" : protocol),
      onClose: () => {
        this.connections--;
        if (this.connections === 0) this.onLastClose?.();
      },
    };
  }

  private async handOver(raw: RawSocket, unread: Buffer, protocol: TcpProtocol): Promise<void> {
    const { NodeServers } = await import("./node-servers.ts");
    this.nodeServers ??= new NodeServers(this.setup, this.app, this.replyTo, this.keepAlive);
    const socket = raw.toNetSocket(unread);
    if (socket) this.nodeServers.serve(socket, protocol);
  }
}

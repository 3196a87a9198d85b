import { podSubnet } from "#protocol/names/network";
import { RpcCode, RpcError } from "#transport/rpc";

const FIRST_HOST = 2;
const HOSTS = 253;

/** Hands out a node's pod addresses in rotation, so that a stale route does not soon reach a new pod. */
export class AddressPool {
  private readonly taken = new Set<string>();

  /** `turn` counts the addresses passed so far; `onTurn` lets it be kept across a restart. */
  constructor(
    private readonly nodeIndex: number,
    private turn: number,
    private readonly onTurn: (turn: number) => void,
  ) {}

  take(): string {
    for (let tried = 0; tried < HOSTS; tried++) {
      const ip = `${podSubnet(this.nodeIndex)}.${FIRST_HOST + (this.turn++ % HOSTS)}`;
      if (this.taken.has(ip)) continue;
      this.onTurn(this.turn);
      this.taken.add(ip);
      return ip;
    }
    throw new RpcError(RpcCode.RESOURCE_EXHAUSTED, `all ${HOSTS} pod addresses of this node are in use`);
  }

  release(ip: string): void {
    this.taken.delete(ip);
  }
}

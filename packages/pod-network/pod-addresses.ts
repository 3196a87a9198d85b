import { podSubnet } from "#protocol/names/network";
import { RpcCode, RpcError } from "#transport/rpc";

const FIRST_HOST = 2;
const HOSTS = 253;

/** Allocates a node's pod IPs in rotation, so that a stale route is unlikely to reach a new pod. */
export class AddressPool {
  private readonly taken = new Set<string>();

  /** `cursor` counts the addresses tried so far. `onAdvance` lets the caller keep it across a restart. */
  constructor(
    private readonly nodeIndex: number,
    private cursor: number,
    private readonly onAdvance: (cursor: number) => void,
  ) {}

  take(): string {
    for (let tried = 0; tried < HOSTS; tried++) {
      const ip = `${podSubnet(this.nodeIndex)}.${FIRST_HOST + (this.cursor % HOSTS)}`;
      this.cursor++;
      if (this.taken.has(ip)) continue;
      this.onAdvance(this.cursor);
      this.taken.add(ip);
      return ip;
    }
    throw new RpcError(RpcCode.RESOURCE_EXHAUSTED, `all ${HOSTS} pod addresses of this node are in use`);
  }

  release(ip: string): void {
    this.taken.delete(ip);
  }
}

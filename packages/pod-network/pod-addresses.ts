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

  /** The address that `take` would give now, if any is free. */
  peek(): string | undefined {
    const cursor = this.nextFreeCursor();
    return cursor === undefined ? undefined : this.addressAt(cursor);
  }

  take(): string {
    const cursor = this.nextFreeCursor();
    if (cursor === undefined)
      throw new RpcError(RpcCode.RESOURCE_EXHAUSTED, `all ${HOSTS} pod addresses of this node are in use`);
    const ip = this.addressAt(cursor);
    this.cursor = cursor + 1;
    this.onAdvance(this.cursor);
    this.taken.add(ip);
    return ip;
  }

  release(ip: string): void {
    this.taken.delete(ip);
  }

  private addressAt(cursor: number): string {
    return `${podSubnet(this.nodeIndex)}.${FIRST_HOST + (cursor % HOSTS)}`;
  }

  private nextFreeCursor(): number | undefined {
    for (let cursor = this.cursor; cursor < this.cursor + HOSTS; cursor++)
      if (!this.taken.has(this.addressAt(cursor))) return cursor;
    return undefined;
  }
}

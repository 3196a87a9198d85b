import { spawn, type ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import type { DialReply, DialRequest } from "#protocol/messages/runtime-helpers";
import { helperCommand } from "../../processes/helpers.ts";
import { TOOL_ENV } from "../../processes/tools.ts";

/**
 * Connects to a pod's localhost through a helper process in its network namespace. The helper runs from first use
 * until the pod stops.
 */
export class PodLocalhost {
  private helper?: ChildProcess;
  private readonly waiting = new Map<number, (result: Socket | Error) => void>();
  private lastId = 0;
  private closed = false;

  constructor(private readonly namespaces: { readonly flags: readonly string[] }) {}

  dial(port: number): Promise<Socket> {
    return new Promise((resolve, reject) => {
      if (this.closed) throw new Error("the pod is not running");
      const id = ++this.lastId;
      this.waiting.set(id, (result) => {
        this.waiting.delete(id);
        if (result instanceof Error) reject(result);
        else resolve(result);
      });
      this.helper ??= this.start();
      this.helper.send({ id, port } satisfies DialRequest, () => {});
    });
  }

  close(): void {
    this.closed = true;
    this.helper?.kill("SIGKILL");
  }

  private start(): ChildProcess {
    const helper = spawn("nsenter", [...this.namespaces.flags, ...helperCommand("pod-dialer")], {
      env: TOOL_ENV,
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    helper.on("message", ({ id, errno = "no socket came" }: DialReply, socket?: Socket) =>
      this.waiting.get(id)?.(socket ?? Object.assign(new Error(errno), { code: errno })),
    );
    const onGone = (): void => {
      if (this.helper !== helper) return;
      this.helper = undefined;
      for (const settle of this.waiting.values()) settle(new Error("the pod's network is gone"));
    };
    return helper.on("error", onGone).on("exit", onGone);
  }
}

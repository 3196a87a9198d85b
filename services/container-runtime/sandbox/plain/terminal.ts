import { closeSync, constants, openSync } from "node:fs";
import type { Terminal, TerminalSize } from "../sandbox.ts";
import { cannotOpenTerminal, startTerminalHelper } from "../terminal-helper.ts";

/** Opens one of the host's pseudo-terminals. */
export async function openHostTerminal(size: TerminalSize): Promise<Terminal> {
  const { helper, reply, ...relay } = startTerminalHelper(size);
  const device = (await reply)?.device;
  if (!device) throw cannotOpenTerminal();
  const fd = openSync(device, constants.O_RDWR | constants.O_NOCTTY);
  helper.send("release", () => {});
  return {
    ...relay,
    stdio: { input: fd, output: fd, errors: fd, terminal: { path: device, size } },
    closeChildEnds: () => closeSync(fd),
  };
}

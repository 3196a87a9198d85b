// The subcommands of Kubernetes' test image (test/images/agnhost) that its tutorials use.
import { UserError } from "#base/errors";
import { requireNoArguments } from "../shared/flags.ts";
import { exitAsGoDoes, log, onStopSignal, run } from "../shared/process.ts";
import { grpcHealthChecking, liveness } from "./health.ts";
import { netexec } from "./netexec.ts";
import { serveHostname } from "./serve-hostname.ts";
import { webhook } from "./webhook.ts";

function pause(args: readonly string[]): void {
  requireNoArguments(args);
  onStopSignal(exitAsGoDoes);
  log("Paused");
}

const COMMANDS = new Map<string, (args: readonly string[]) => void | Promise<void>>([
  ["grpc-health-checking", grpcHealthChecking],
  ["liveness", liveness],
  ["netexec", netexec],
  ["pause", pause],
  ["serve-hostname", serveHostname],
  ["webhook", webhook],
]);

run("agnhost", ([name = "pause", ...args]) => {
  const command = COMMANDS.get(name);
  if (command) return command(args);
  const known = [...COMMANDS.keys()].join(", ");
  throw new UserError(`kubedrill's built-in does not implement ${JSON.stringify(name)}: it has ${known}`);
});

import type { NetfilterTools } from "#protocol/settings/cluster-config";
import { ProgramFailure, runProgram } from "#toolbox/programs";

/** Linux limits one argument to 128 KiB. nft joins its arguments, so a longer script goes as several. */
const MAX_ARGUMENT_LENGTH = 100_000;
const TIMEOUT_MS = 60_000;
/** Enough for a list of a million tracked connections. */
const MAX_OUTPUT_BYTES = 2 ** 28;

function asArguments(script: string): string[] {
  const parts: string[] = [];
  let part = "";
  for (const line of script.split("\n")) {
    if (part.length + line.length > MAX_ARGUMENT_LENGTH) {
      parts.push(part);
      part = "";
    }
    part += `${line}\n`;
  }
  return [...parts, part];
}

/** One of a cluster's network namespaces: a node's, or the control plane's. */
export class NetworkNamespace {
  /** `enter` goes before a command to run it in the namespace. Without it, the namespace is the caller's own. */
  constructor(
    private readonly tools: NetfilterTools,
    private readonly enter: readonly string[] = [],
  ) {}

  /** The words that run a command in the namespace, for a caller that spawns it. */
  commandFor(command: readonly string[]): string[] {
    return [...this.enter, ...command];
  }

  /** Runs a command, such as `ip` or `tc`, and resolves with its output. */
  run(command: readonly string[]): Promise<string> {
    return runProgram(this.commandFor(command), {
      timeoutMs: TIMEOUT_MS,
      maxOutputBytes: MAX_OUTPUT_BYTES,
      env: { LC_ALL: "C" },
    });
  }

  /**
   * Applies an nft script as one transaction, and resolves with what it lists. Without root, a transaction must fit
   * the default socket buffer of 208 KiB: about 250 rules, or 2,500 elements of sets.
   */
  async nft(script: string, flags: readonly string[] = []): Promise<string> {
    try {
      // The script is not piped: nft opens /dev/stdin, which fails on the socket that Node gives a child.
      return await this.run([this.tools.nft, ...flags, ...asArguments(script)]);
    } catch (error) {
      if (!(error instanceof ProgramFailure)) throw error;
      // nft prints the cause first. The line that it quotes after that is always the script's first.
      const [cause] = error.errorOutput.trim().split("\n");
      throw new Error(`nft: ${cause || error.message}`, { cause: error });
    }
  }

  conntrack(flags: readonly string[]): Promise<string> {
    return this.run([this.tools.conntrack, ...flags]);
  }

  /** Deletes the tracked connections that match conntrack's flags. It is no error if none does. */
  async forgetConnections(filter: readonly string[]): Promise<void> {
    await this.conntrack(["--delete", ...filter]).catch((error: unknown) => {
      const hasNoMatch = error instanceof ProgramFailure && / 0 flow entries/.test(error.errorOutput);
      if (!hasNoMatch) throw error;
    });
  }
}

/** The script that replaces an IPv4 table, whether or not it exists. With no body, it only deletes the table. */
export const replaceTable = (name: string, body?: string): string =>
  [
    `add table ip ${name}`,
    `delete table ip ${name}`,
    ...(body ? [`table ip ${name} {`, body, "}"] : []),
  ].join("\n");

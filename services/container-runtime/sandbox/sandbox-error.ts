import { SANDBOX_FAILURE } from "#protocol/messages/start-errors";

/** A failure of the tools that make or enter a sandbox. Neither the program nor its command is at fault. */
export class SandboxError extends Error {
  constructor(readonly detail: string) {
    super(`${SANDBOX_FAILURE}: ${detail}`);
  }
}

// How the message of a StartError says whose failure it was. The runtime writes it, and `why` reads it.

/** It comes before the cause when the failure is in kubedrill's own set-up, and the program never ran. */
export const SANDBOX_FAILURE = "kubedrill could not set up the sandbox";

export function startErrorCause(message: string): "sandbox" | "command" | "configuration" {
  if (message.includes(SANDBOX_FAILURE)) return "sandbox";
  return message.includes('exec: "') ? "command" : "configuration";
}

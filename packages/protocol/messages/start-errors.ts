// The message of a StartError says whose failure it was. The runtime writes it, and `why` reads it.

/** The prefix of the message when kubedrill's own set-up failed, and the program never ran. */
export const SANDBOX_FAILURE = "kubedrill could not set up the sandbox";

export function startErrorCause(message: string): "sandbox" | "command" | "configuration" {
  if (message.includes(SANDBOX_FAILURE)) return "sandbox";
  return message.includes('exec: "') ? "command" : "configuration";
}

/** How the termination message begins when a container has passed a cap that protects the host. */
export const OWN_CAP = "killed by a cap of kubedrill's own, which Kubernetes does not have";

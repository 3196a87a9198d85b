import type { Launch } from "#protocol/messages/launch";
import type { LaunchMessage } from "#protocol/messages/parent-channel";
import type { ComponentEnvironment, ServiceDeps } from "./service-deps.ts";
import { serveComponent } from "./supervision/component-server.ts";
import { supervisionClient } from "./supervision/supervision-client.ts";

/** Starts a service, and resolves once it is usable. */
export type StartService<L extends Launch> = (deps: ServiceDeps<L>) => Promise<void>;

/** Starts a service with its gRPC connections to and from the supervisor, and resolves once it is usable. */
export async function startComponent<L extends Launch>(
  start: StartService<L>,
  message: LaunchMessage<L>,
  environment: ComponentEnvironment,
): Promise<void> {
  const server = environment.rpc.serve(message.endpoint);
  const deps: ServiceDeps<L> = {
    ...environment,
    ...serveComponent(server, message, environment),
    launch: message.launch,
    supervisor: supervisionClient(message, environment.rpc),
  };
  await Promise.all([start(deps), server.listen()]);
}

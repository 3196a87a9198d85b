import { release } from "node:os";
import { runClient } from "#component/run-client";
import { podNetworkOf } from "#pod-network/networks";
import type { AgentLaunch } from "#protocol/messages/launch";
import { RealProber } from "./probes/real-prober.ts";
import { grpcRuntimeClient } from "./runtime/grpc-runtime-client.ts";
import { processRuntimeTraits } from "./runtime/process-traits.ts";
import { start } from "./start.ts";

runClient<AgentLaunch>((deps) => {
  const { launch, clock, rpc } = deps;
  const runtime = grpcRuntimeClient(rpc.connect(launch.runtime));
  const prober = new RealProber(runtime, podNetworkOf(launch.cluster), clock);
  return start({ ...deps, runtime, prober, traits: processRuntimeTraits(release()) });
});

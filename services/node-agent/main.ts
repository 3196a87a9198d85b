import { release } from "node:os";
import { runClient } from "#component/run-client";
import { podNetworkOf } from "#pod-network/networks";
import type { AgentLaunch } from "#protocol/messages/launch";
import { RealProber } from "./probes/real-prober.ts";
import { grpcRuntime } from "./runtime/grpc-runtime.ts";
import { start } from "./start.ts";

runClient<AgentLaunch>((deps) => {
  const { launch, clock, rpc } = deps;
  const runtime = grpcRuntime(rpc.connect(launch.runtime));
  const prober = new RealProber(runtime, podNetworkOf(launch.cluster), clock);
  return start({ ...deps, runtime, prober, kernelVersion: release() });
});

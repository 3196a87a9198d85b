import type { StandInPort, StandInSetup } from "#cluster/stand-in";
import { parseProfile, settingsIn, type ProfileText } from "#cluster/stand-in-profile";
import { PortProtocol, type ContainerSpec } from "#proto/node";
import type { Environment } from "./program.ts";

const PROTOCOLS: Readonly<Record<PortProtocol, StandInPort["protocol"]>> = {
  [PortProtocol.TCP]: "tcp",
  [PortProtocol.UDP]: "udp",
  [PortProtocol.HTTPS]: "https",
  [PortProtocol.GRPC]: "grpc",
};

/** Where a Service most likely expects a server that declares no port. */
export const guessedPorts = ({ ports, podPorts, runsToCompletion }: ContainerSpec): readonly number[] =>
  ports.length === 0 && !runsToCompletion ? [80, 8080].filter((port) => !podPorts.includes(port)) : [];

/** The container's variables win over the rule's settings. Throws UserError for a bad one. */
export function standInSetup(
  spec: ContainerSpec,
  { pod, settings, env }: { readonly pod: string; readonly settings: ProfileText; readonly env: Environment },
): StandInSetup {
  return {
    pod,
    image: spec.image,
    ports: [
      ...spec.ports.map(({ number, protocol }) => ({
        number,
        protocol: PROTOCOLS[protocol],
      })),
      ...guessedPorts(spec).map((number) => ({ number, protocol: "tcp" as const, isGuess: true })),
    ],
    probePaths: { startup: spec.startupPath, readiness: spec.readinessPath, liveness: spec.livenessPath },
    runsToCompletion: spec.runsToCompletion,
    profile: parseProfile({ ...settings, ...settingsIn(env) }),
  };
}

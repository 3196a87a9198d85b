import type { PulledImage } from "#images/resolve";
import { PortProtocol, type ContainerSpec, type Port } from "#proto/node";
import type { StandInPort, StandInSetup } from "#protocol/messages/stand-in";
import {
  parseListens,
  parseProfile,
  settingsIn,
  type Listener,
  type ProfileText,
} from "#protocol/settings/stand-in-profile";
import type { Environment } from "../program.ts";

/** The ports on which a Service most likely expects a server that declares none. */
const USUAL_PORTS = [80, 8080];

/** Looks up the image of a sibling container. Undefined if the image is missing. */
type ImageLookup = (image: string) => PulledImage | undefined;

const declared = (ports: readonly Port[]): Listener[] =>
  ports.map(({ number, protocol }) => ({ number, protocol: protocol === PortProtocol.UDP ? "udp" : "tcp" }));

/** The ports that a stand-in is known to open; undefined if nothing is known of its program. */
const knownPorts = (ports: readonly Port[], listens: string | undefined): readonly Listener[] | undefined =>
  parseListens(listens) ?? (ports.length > 0 ? declared(ports) : undefined);

/** The TCP ports that the pod's other containers open, and those that only their probes suggest. */
function siblingPorts(
  { siblings }: ContainerSpec,
  lookUp: ImageLookup,
): { taken: number[]; likely: number[] } {
  const taken: number[] = [];
  const likely: number[] = [];
  for (const { image, ports, probedPorts, listens } of siblings) {
    const pulled = lookUp(image);
    const known = pulled?.standIn ? knownPorts(ports, listens ?? pulled.listens) : undefined;
    const overTcp = (known ?? declared(ports)).filter(({ protocol }) => protocol !== "udp");
    taken.push(...overTcp.map(({ number }) => number));
    if (!known) likely.push(...probedPorts);
  }
  return { taken, likely };
}

/** The ports that a stand-in opens. Its probes' ports count only if neither `listens` nor `ports` is set. */
export function standInPorts(
  spec: ContainerSpec,
  listens: string | undefined,
  lookUp: ImageLookup,
): readonly StandInPort[] {
  const known = knownPorts(spec.ports, listens);
  if (known) return known;
  const { taken, likely } = siblingPorts(spec, lookUp);
  const usual = spec.runsToCompletion ? [] : USUAL_PORTS.filter((port) => !likely.includes(port));
  return [...new Set([...usual, ...spec.probedPorts])]
    .filter((number) => !taken.includes(number))
    .map((number) => ({ number, protocol: "tcp", isGuess: true }));
}

interface SetupInputs {
  readonly pod: string;
  readonly advice: string;
  readonly settings: ProfileText;
  readonly env: Environment;
  readonly ports: readonly StandInPort[];
}

/**
 * Builds the stand-in's set-up. The container's variables override the rule's settings, and a bad one throws
 * UserError.
 */
export function standInSetup(
  spec: ContainerSpec,
  { pod, advice, settings, env, ports }: SetupInputs,
): StandInSetup {
  return {
    pod,
    image: spec.image,
    advice,
    ports,
    probePaths: { startup: spec.startupPath, readiness: spec.readinessPath, liveness: spec.livenessPath },
    runsToCompletion: spec.runsToCompletion,
    profile: parseProfile({ ...settings, ...settingsIn(env) }),
  };
}

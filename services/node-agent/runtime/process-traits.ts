import { groupBy } from "#base/collections";
import { normal, warning, type EventNote } from "#component/event-recorder";
import { adviceForContainer } from "#images/real-image-advice";
import {
  formatServingSettings,
  NOT_VERIFIED_ADVICE,
  notVerifiedText,
  unverifiedPorts,
} from "#images/stand-in-ports";
import { OS_IMAGE } from "#protocol/settings/node-traits";
import { variableOf } from "#protocol/settings/stand-in-profile";
import { READY_DELAY_MS, type CreatedContainer, type RuntimeTraits } from "./traits.ts";

/** The traits of a runtime whose containers are processes, on a kernel of this version. */
export const processRuntimeTraits = (kernelVersion: string): RuntimeTraits => ({
  name: "kubedrill",
  osImage: OS_IMAGE,
  kernelVersion,
  requestsTokens: true,
  hasNodeMetrics: true,
  readyDelayMs: READY_DELAY_MS,
  substitutionEvents: (created) => (created.image.standIn ? standInEvents(created) : []),
});

/** `ending` takes the place of the advice on how to run the real image. */
export function standInEvents(created: CreatedContainer, ending?: string): EventNote[] {
  const { container, image, spec, capabilities } = created;
  const setting = (name: "listens" | "paths"): string | undefined =>
    spec.env?.find((variable) => variable.name === variableOf(name))?.value ?? image[name] ?? undefined;
  const served = { listens: setting("listens"), paths: setting("paths") };
  const message = `Image "${container.image}" is not run: kubedrill's stand-in takes its place${formatServingSettings(served)}`;
  const warnings = served.listens === undefined ? unverifiedPortWarnings(created) : [];
  const obstacles = { hasRule: image.standInByRule, lacksNamespaces: !capabilities.hasContainerRoots };
  return [
    normal("StandIn", message + (ending ?? adviceForContainer(container.image ?? "", obstacles))),
    ...warnings,
  ];
}

/** A pod's warnings are rate-limited, so the probes that share a port share one warning. */
function unverifiedPortWarnings({ pod, container }: CreatedContainer): EventNote[] {
  const usesByPort = groupBy(unverifiedPorts(pod.spec, container), (use) => use.port);
  return [...usesByPort].map(([port, uses]) => {
    const fields = uses.map(({ field }) => field);
    return warning("PortNotVerified", `${notVerifiedText(container, fields, port)}. ${NOT_VERIFIED_ADVICE}`);
  });
}

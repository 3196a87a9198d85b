// The findings on a running container that Kubernetes' own status does not show: a hang, or another injected fault.
import { parseProfile } from "#protocol/settings/stand-in-profile";
import { stuck, waiting, warning, type Finding } from "./finding.ts";
import { standInLine, type ContainerContext } from "./probes.ts";

/** How long after its `hangAfter` a stand-in is taken to hang. The timer starts only once the program is up. */
const HANG_MARGIN_MS = 1000;

const OTHER_FAULTS = {
  unready: "reports itself unready",
  slow: "answers slowly",
  leak: "leaks memory",
  burn: "burns CPU",
};

function clearChange({ pod: { metadata } }: ContainerContext): string {
  const namespace = metadata.namespace === "default" ? "" : ` -n ${metadata.namespace}`;
  return `Run \`kubedrill inject pod/${metadata.name} clear${namespace}\`.`;
}

function hangFinding({ container, status }: ContainerContext, evidence: string[], remedy: string): Finding {
  const { name, livenessProbe, readinessProbe } = container;
  const isUnnoticed = status.ready && !readinessProbe;
  return (livenessProbe ? waiting : stuck)(
    "hang",
    `Container ${name} hangs${status.ready ? ", so the requests that it still gets time out" : ""}`,
    [
      ...evidence,
      isUnnoticed && "it has no readinessProbe, so it stays ready",
      livenessProbe
        ? "it is restarted if its livenessProbe fails often enough"
        : "it has no livenessProbe, so nothing restarts it",
    ],
    [
      remedy,
      !livenessProbe && "Add a livenessProbe, so that a container that hangs is restarted.",
      isUnnoticed && "Add a readinessProbe, so that a container that hangs gets no traffic.",
    ],
  );
}

export function faultFindings(context: ContainerContext): Finding[] {
  const { view, pod, container, status } = context;
  const reading = view.reading(pod, container.name);
  if (!reading) return [];
  const { injected = [], profile = {}, atMs, startedAtMs } = reading;
  const findings = injected.flatMap((type) => {
    const evidence = [`\`kubedrill inject\` gave it the fault ${type}`];
    if (type === "hang") return [hangFinding(context, evidence, clearChange(context))];
    const summary = `Container ${container.name} has a fault: it ${OTHER_FAULTS[type]}`;
    return [warning("injected-fault", summary, evidence, [clearChange(context)])];
  });
  // The probes of a container that is not ready have noticed, and their finding says more.
  if (profile.hangAfter === undefined || !status.ready || injected.includes("hang")) return findings;
  const { startup = 0, hangAfter = 0 } = parseProfile(profile);
  if (atMs - startedAtMs < startup + hangAfter + HANG_MARGIN_MS) return findings;
  const evidence = [`its profile has hangAfter: ${profile.hangAfter}`, standInLine(context) || ""];
  return [hangFinding(context, evidence, "Remove hangAfter from the stand-in's profile."), ...findings];
}

// Lists the program that ran for each image, and what was assumed where that was a stand-in.
import type { Workloads } from "#judge/advice/workloads";
import { allContainers } from "#kube/pods";
import type { Container } from "#kube/types";
import type { ProgramKind } from "#protocol/messages/container-reading";
import type { ProfileText } from "#protocol/settings/stand-in-profile";
import type { Timeline } from "#record/record";
import { standInsOf } from "#report/stand-ins";

export interface Program {
  readonly image: string;
  /** Absent for a real program that ended before it was read. */
  readonly program?: ProgramKind;
  /** Set where a real image ran. */
  readonly digest?: string;
  readonly profile?: ProfileText;
  /** The assumptions made about the app. Absent where a real program ran. */
  readonly assumed?: readonly string[];
}

const ON_SIGTERM: Readonly<Record<string, string>> = {
  drain: "stops listening and finishes its requests",
  exit: "exits, dropping its requests",
  ignore: "serves on",
};

function assumptionsOf(profile: ProfileText, containers: readonly Container[]): string[] {
  const {
    startup,
    cpuPerRequest,
    latency,
    memory,
    onSigterm = "drain",
    shutdownDelay,
    listens,
    paths,
  } = profile;
  const calls = profile.requestNeeds ?? profile.readinessNeeds ?? profile.livenessNeeds;
  const runsCommands = containers.some(({ startupProbe, readinessProbe, livenessProbe, lifecycle }) =>
    [startupProbe, readinessProbe, livenessProbe, lifecycle?.postStart, lifecycle?.preStop].some(
      (handler) => handler?.exec,
    ),
  );
  return [
    startup ? `starts in ${startup}` : "starts at once",
    `listens on ${listens ?? "the ports that the manifest declares"}`,
    paths ? `serves ${paths}` : "serves any path, so the paths of probes are not verified",
    `spends ${cpuPerRequest ? `${cpuPerRequest} of` : "next to no"} CPU on a request${latency ? ` and waits ${latency}` : ""}`,
    `holds ${memory ?? "next to no"} ${memory ? "of " : ""}memory`,
    calls ? `calls ${calls}` : "calls no other service",
    `${shutdownDelay ? `${shutdownDelay} after` : "at"} SIGTERM ${ON_SIGTERM[onSigterm]}`,
    ...(runsCommands ? ["has the commands of its probes and hooks, which were not run"] : []),
  ];
}

export function programsOf(timeline: Timeline, workloads: Workloads): Program[] {
  const declared = [...workloads.values()].flatMap(({ podSpec }) => allContainers(podSpec));
  const recorded = timeline.pods.flatMap(({ containers }) => containers);
  const standIns = standInsOf(timeline).map(({ image, profile, hollow }): Program => {
    if (hollow) return { image, program: "hollow", assumed: ["is hollow: a script, and no process"] };
    const runsOnce = recorded.every((container) => container.image !== image || container.runsOnce);
    const containers = declared.filter((container) => container.image === image);
    let assumed = ["ended before its settings could be read"];
    if (runsOnce) assumed = ["does its work and ends, though its command was not run"];
    else if (profile) assumed = assumptionsOf(profile, containers);
    return { image, program: "stand-in", profile, assumed };
  });
  const real = recorded
    .filter(({ image, program, exits }) =>
      program
        ? /^(own|built-in)$/.test(program)
        : exits.length > 0 && !recorded.some((container) => container.image === image && container.program),
    )
    .map(({ image, program, digest }) => ({ image, program, digest }));
  return [...new Map([...real, ...standIns].map((each) => [JSON.stringify(each), each])).values()];
}

// Without kernel rules, the proxy accepts a connection to a Service before it has reached a pod, carries all the
// traffic itself, and ignores traffic policies. This finds the checks whose outcome that could have changed.
import { idOf, inForce, overlaps, settingOf, type RecordedPod, type Timeline } from "#record/record";
import { outagesOf } from "./availability.ts";
import { podsBehind, servicesCalledBy } from "./dependencies.ts";
import type { Expectation } from "./expectations.ts";
import type { JudgeInput } from "./measurement.ts";

const PROXIED = "Services went through kubedrill's proxy and not through kernel rules";
const NEEDS = ["requestNeeds", "readinessNeeds", "livenessNeeds"] as const;

const runsRealProgram = ({ containers }: RecordedPod): boolean =>
  containers.some(({ program }) => program !== undefined && program !== "stand-in" && program !== "hollow");

/** The Services that a pod may take to be up because a connection succeeds. A stand-in's GET waits for an answer. */
function servicesConnectedToBy(pod: RecordedPod): string[] {
  if (runsRealProgram(pod)) return servicesCalledBy(pod);
  const [ownNamespace] = pod.id.split("/");
  const needs = pod.containers.flatMap((container) =>
    NEEDS.flatMap((name) => settingOf(container, name) ?? []),
  );
  return needs.flatMap(({ service, path }) => {
    const [name, namespace = ownNamespace] = service.split(".");
    return path === undefined ? idOf("Service", { namespace, name }) : [];
  });
}

const nameIn = (id: string): string => id.slice(id.lastIndexOf("/") + 1);

function proxyOutageDoubt({ timeline, window }: JudgeInput, hasCalls: boolean): string | undefined {
  const onProxy = timeline.faults.filter(({ components }) => components.includes("proxy"));
  const inWindow = onProxy.filter(({ atMs }) => atMs >= window.fromMs && atMs <= window.toMs);
  const isDown = [inForce(onProxy, window.fromMs), ...inWindow].some(
    (fault) => fault?.verb === "kill" || fault?.verb === "pause",
  );
  const hasLoad = timeline.loads.some((load) => overlaps({ toMs: Infinity, ...load }, window));
  return isDown && (hasCalls || hasLoad)
    ? "so they stopped with it, where kube-proxy's rules would not"
    : undefined;
}

function lostNodeDoubt({ timeline, window }: JudgeInput): string | undefined {
  const outages = outagesOf(timeline.faults).filter((outage) => overlaps(outage, window));
  const wasLost = (pod: RecordedPod): boolean =>
    outages.some(({ node, fromMs }) => node === pod.node && inForce(pod.states, fromMs)?.state === "ready");
  const services = outages.length > 0 ? new Set(timeline.pods.flatMap(servicesConnectedToBy)) : [];
  const lost = [...services].find((service) => podsBehind(timeline, service).some(wasLost));
  return lost && `so connections to ${nameIn(lost)} were accepted while its pod's node was down`;
}

export function proxiedServicesDoubtOn({ type }: Expectation, input: JudgeInput): string | undefined {
  const { proxiedServices, pods } = input.timeline;
  if (!proxiedServices || type === "nodes") return undefined;
  const called = new Set(pods.flatMap(servicesCalledBy));
  const ignored = proxiedServices.withTrafficPolicy.find((service) => called.has(service));
  const effect =
    proxyOutageDoubt(input, called.size > 0) ??
    lostNodeDoubt(input) ??
    (ignored && `so the traffic policy of ${nameIn(ignored)} had no effect`);
  return effect && `${PROXIED}, ${effect}`;
}

/** The warning for a run in which a pod may have called a Service, in ways that the record does not show. */
export function proxiedServicesWarnings({ proxiedServices, pods }: Timeline): string[] {
  const hasServices = pods.some(({ services }) => services?.length);
  const mayCall = (pod: RecordedPod): boolean => runsRealProgram(pod) || servicesCalledBy(pod).length > 0;
  if (!proxiedServices || !hasServices || !pods.some(mayCall)) return [];
  return [
    `${PROXIED}, so a pod's connection to one was accepted even if the pod behind it refused or was gone`,
  ];
}

import { groupBy } from "#base/collections";
import { messageOf } from "#base/errors";
import { normal, warning } from "#component/event-recorder";
import {
  formatServingSettings,
  NOT_VERIFIED_ADVICE,
  notVerifiedText,
  unverifiedPorts,
} from "#images/stand-in-ports";
import { toUnits } from "#kube/quantity";
import type { Container, Service } from "#kube/types";
import type { ContainerSpecInit, Image } from "#proto/node";
import { variableOf } from "#protocol/settings/stand-in-profile";
import { hasRpcCode, RpcCode, RpcError } from "#transport/rpc";
import { ConfigError } from "../config/config-lookup.ts";
import { containerSpecOf } from "../config/container-spec.ts";
import { environmentOf } from "../config/environment.ts";
import { ignoredFieldsWarning } from "../config/ignored-fields.ts";
import { serviceVariables } from "../config/service-variables.ts";
import { CONTAINER_BACK_OFF, raised, type BackOff } from "../pods/back-off.ts";
import { gracePeriodOf } from "../pods/plan-container.ts";
import { announce, factsOf, withFreshConfig, type PodContext } from "../pods/pod-context.ts";
import { noteOn } from "../pods/pod-state.ts";
import { oomScoreAdjOf } from "../resources/container-resources.ts";
import type { Run } from "../runtime/runs.ts";
import { runHook } from "./hooks.ts";
import { ensureImage, StartFailure } from "./pull-image.ts";
import { stopContainer } from "./stop-containers.ts";

/** A kubelet goes over a pod again this long after a failure. */
const RETRY_SECONDS = 10;

interface Start {
  readonly container: Container;
  readonly attempt: number;
  readonly restartBackOff?: BackOff;
}

/** Pulls, creates, starts and runs postStart. What goes wrong with the container ends up in its notes. */
export async function startContainer(context: PodContext, start: Start, signal: AbortSignal): Promise<void> {
  const { container, restartBackOff } = start;
  const { node, state, view } = context;
  const [, superseded] = view.runs.get(container.name) ?? [];
  let run: Run;
  try {
    run = await create(context, start, signal);
  } catch (error) {
    if (!(error instanceof StartFailure)) throw error;
    return noteFailure(context, container, error);
  }
  state.notes.set(container.name, { restartBackOff });
  if (superseded && !superseded.lost) {
    node.runtime
      .removeContainer(superseded.id)
      .catch((error: unknown) => node.log.warn({ err: error }, "could not remove an old container"));
  }

  if (run.exit?.reason === "StartError") {
    announce(context, warning("Failed", `Error: ${run.exit.message}`), container);
    return noteOn(state, container, { waiting: { reason: "RunContainerError", message: run.exit.message } });
  }
  announce(context, normal("Started", `Started container ${container.name}`), container);
  const postStart = container.lifecycle?.postStart;
  const failure = postStart && (await runHook(context, postStart, container, run, signal));
  if (!failure) return;
  announce(context, warning("FailedPostStartHook", "PostStartHook failed"), container);
  const graceSeconds = gracePeriodOf(state.pod);
  await stopContainer(context, { container, run, message: "FailedPostStartHook", graceSeconds }, signal);
  noteOn(state, container, { waiting: { reason: "PostStartHookError", message: failure } });
}

async function create(context: PodContext, { container, attempt }: Start, signal: AbortSignal): Promise<Run> {
  const image = await ensureImage(context, container, signal);
  let id: string;
  let spec: ContainerSpecInit;
  try {
    spec = await specOf(context, container, attempt);
    const nodeMemoryBytes = toUnits(context.node.node().status.capacity?.memory);
    const oomScoreAdj = oomScoreAdjOf(context.state.pod, container, nodeMemoryBytes);
    signal.throwIfAborted();
    ({ id } = await context.node.runtime.startContainer({ ...spec, oomScoreAdj }));
  } catch (error) {
    const refused = error instanceof RpcError && !hasRpcCode(error, RpcCode.UNAVAILABLE);
    if (!refused && !(error instanceof ConfigError)) throw error;
    announce(context, warning("Failed", `Error: ${messageOf(error)}`), container);
    throw new StartFailure(refused ? "CreateContainerError" : "CreateContainerConfigError", messageOf(error));
  }
  if (context.node.hollow) {
    const message = `Image "${container.image}" is not run: the node is hollow, and a script takes its place`;
    announce(context, { ...normal("Hollow", message), once: attempt === 0 }, container);
  }
  if (image.standIn && !context.node.hollow) announceStandIn(context, container, image, spec);
  const ignored = ignoredFieldsWarning(container, context.node.capabilities);
  if (ignored) announce(context, warning("NoEffect", ignored), container);
  announce(context, normal("Created", `Created container: ${container.name}`), container);
  return context.view.reported(container.name, id, signal);
}

function announceStandIn(
  context: PodContext,
  container: Container,
  image: Image,
  { env }: ContainerSpecInit,
): void {
  const setting = (name: "listens" | "paths"): string | undefined =>
    env?.find((variable) => variable.name === variableOf(name))?.value ?? image[name] ?? undefined;
  const served = { listens: setting("listens"), paths: setting("paths") };
  const message = `Image "${container.image}" is not run: kubedrill's stand-in takes its place${formatServingSettings(served)}`;
  announce(context, normal("StandIn", message), container);
  if (served.listens !== undefined) return;

  // A pod's warnings are rationed, so the probes that share a port share one.
  const unverified = unverifiedPorts(context.state.pod.spec, container);
  for (const [port, uses] of groupBy(unverified, (use) => use.port)) {
    const text = notVerifiedText(
      container,
      uses.map(({ field }) => field),
      port,
    );
    announce(context, warning("PortNotVerified", `${text}. ${NOT_VERIFIED_ADVICE}`), container);
  }
}

function specOf(context: PodContext, container: Container, attempt: number): Promise<ContainerSpecInit> {
  const { node, state, config } = context;
  return withFreshConfig(node, () => {
    const links = serviceVariables(linkedServices(context), node.podNetwork);
    return containerSpecOf(
      state.pod,
      container,
      attempt,
      environmentOf(container, factsOf(context), config, links),
    );
  });
}

function linkedServices({ node: { objects }, state: { pod } }: PodContext): Service[] {
  const api = objects.caches.services.get("default/kubernetes");
  const neighbours =
    pod.spec.enableServiceLinks === false ? [] : objects.servicesIn(pod.metadata.namespace ?? "");
  return api ? [api, ...neighbours] : neighbours;
}

function noteFailure(
  { node, state }: PodContext,
  container: Container,
  { reason, message }: StartFailure,
): void {
  const now = node.clock.now();
  const before = state.notes.get(container.name)?.pullBackOff;
  const pullBackOff =
    reason === "ErrImagePull" ? raised(before, CONTAINER_BACK_OFF, now.epochMs, now) : undefined;
  const retry = pullBackOff ?? { seconds: RETRY_SECONDS, atMs: now.epochMs };
  noteOn(state, container, { waiting: { reason, message }, pullBackOff, retry });
}

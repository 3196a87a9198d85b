import { messageOf } from "#base/errors";
import { normal, warning } from "#component/event-recorder";
import { toUnits } from "#kube/quantity";
import type { Container, Service } from "#kube/types";
import type { ContainerSpecInit, ContainerStatus } from "#proto/node";
import { hasRpcCode, RpcCode, RpcError } from "#transport/rpc";
import { ConfigError } from "../../config/config-lookup.ts";
import { oomScoreAdjOf } from "../../config/container-resources.ts";
import { containerSpecOf } from "../../config/container-spec.ts";
import { environmentOf } from "../../config/environment.ts";
import { ignoredFieldsWarning, unhonouredFieldsWarning } from "../../config/ignored-fields.ts";
import { checkRunAsNonRoot } from "../../config/security-context.ts";
import { serviceVariables } from "../../config/service-variables.ts";
import { gracePeriodOf } from "../../plan/plan-container.ts";
import { isReadyOnStart } from "../../plan/plan-pod.ts";
import type { ContainerInstance } from "../../runtime/container-instance.ts";
import { CONTAINER_BACK_OFF, nextBackOff, type BackOff } from "../../state/back-off.ts";
import { updateStartState } from "../../state/pod-state.ts";
import { recordPodEvent, downwardApiSourceOf, withFreshConfig, type PodContext } from "../pod-context.ts";
import { runHook } from "./hooks.ts";
import { ensureImage, StartFailure } from "./pull-image.ts";
import { stopContainer } from "./stop-containers.ts";

/** How long a kubelet waits before it syncs a pod again after an error (`pkg/kubelet/kubelet.go`). */
const RETRY_SECONDS = 10;

interface StartRequest {
  readonly container: Container;
  readonly attempt: number;
  readonly restartBackOff?: BackOff;
}

/**
 * Pulls the image, creates and starts the container, and runs its postStart hook, like `startContainer` in
 * `pkg/kubelet/kuberuntime/kuberuntime_container.go`. A failure is recorded in the container's start state.
 */
export async function startContainer(
  context: PodContext,
  start: StartRequest,
  signal: AbortSignal,
): Promise<void> {
  const { container, restartBackOff } = start;
  const { node, state, runtimeCache } = context;
  const [, superseded] = runtimeCache.instances.get(container.name) ?? [];
  let instance: ContainerInstance;
  try {
    instance = await create(context, start, signal);
  } catch (error) {
    if (!(error instanceof StartFailure)) throw error;
    return recordStartFailure(context, container, error);
  }
  state.startStates.set(container.name, { restartBackOff });
  if (superseded && !superseded.lost) {
    node.runtime
      .removeContainer(superseded.id)
      .catch((error: unknown) => node.log.warn({ err: error }, "could not remove an old container"));
  }

  if (instance.exit?.reason === "StartError") {
    recordPodEvent(context, warning("Failed", `Error: ${instance.exit.message}`), container);
    return updateStartState(state, container, {
      waiting: { reason: "RunContainerError", message: instance.exit.message },
    });
  }
  recordPodEvent(context, normal("Started", `Started container ${container.name}`), container);
  const postStart = container.lifecycle?.postStart;
  const failure = postStart && (await runHook(context, postStart, container, instance, signal));
  if (!failure) return;
  recordPodEvent(context, warning("FailedPostStartHook", "PostStartHook failed"), container);
  const graceSeconds = gracePeriodOf(state.pod);
  await stopContainer(context, { container, instance, message: "FailedPostStartHook", graceSeconds }, signal);
  updateStartState(state, container, { waiting: { reason: "PostStartHookError", message: failure } });
}

async function create(
  context: PodContext,
  { container, attempt }: StartRequest,
  signal: AbortSignal,
): Promise<ContainerInstance> {
  const image = await ensureImage(context, container, signal);
  let status: ContainerStatus;
  let spec: ContainerSpecInit;
  try {
    spec = await specOf(context, container, attempt);
    checkRunAsNonRoot(context.state.pod, container, image.user ?? undefined);
    const nodeMemoryBytes = toUnits(context.node.node().status.capacity?.memory);
    const oomScoreAdj = oomScoreAdjOf(context.state.pod, container, nodeMemoryBytes);
    await context.node.announcePod?.(context.state.pod, context.runtimeCache.sandbox?.ip);
    signal.throwIfAborted();
    const listeningWatchMs = isReadyOnStart(context.state, container) ? context.node.traits.readyDelayMs : 0;
    status = await context.node.runtime.startContainer({ ...spec, oomScoreAdj, listeningWatchMs });
  } catch (error) {
    const refused = error instanceof RpcError && !hasRpcCode(error, RpcCode.UNAVAILABLE);
    if (!refused && !(error instanceof ConfigError)) throw error;
    recordPodEvent(context, warning("Failed", `Error: ${messageOf(error)}`), container);
    throw new StartFailure(refused ? "CreateContainerError" : "CreateContainerConfigError", messageOf(error));
  }
  const created = { pod: context.state.pod, container, image, spec, capabilities: context.node.capabilities };
  for (const event of context.node.traits.substitutionEvents(created))
    recordPodEvent(context, event, container);
  const ignored =
    ignoredFieldsWarning(context.state.pod.spec, container, context.node.capabilities) ??
    unhonouredFieldsWarning(status.ignored);
  if (ignored) recordPodEvent(context, warning("NoEffect", ignored), container);
  recordPodEvent(context, normal("Created", `Created container: ${container.name}`), container);
  return context.runtimeCache.waitForInstance(container.name, status.id, signal);
}

function specOf(context: PodContext, container: Container, attempt: number): Promise<ContainerSpecInit> {
  const { node, state, config } = context;
  return withFreshConfig(node, () => {
    const links = serviceVariables(linkedServices(context), node.podNetwork);
    return containerSpecOf(
      state.pod,
      container,
      attempt,
      environmentOf(container, downwardApiSourceOf(context), config, links),
    );
  });
}

function linkedServices({ node: { objects }, state: { pod } }: PodContext): Service[] {
  const api = objects.caches.services.get("default/kubernetes");
  const inNamespace =
    pod.spec.enableServiceLinks === false ? [] : objects.servicesIn(pod.metadata.namespace ?? "");
  return api ? [api, ...inNamespace] : inNamespace;
}

function recordStartFailure(
  { node, state }: PodContext,
  container: Container,
  { reason, message }: StartFailure,
): void {
  const now = node.clock.now();
  const before = state.startStates.get(container.name)?.pullBackOff;
  const pullBackOff =
    reason === "ErrImagePull" ? nextBackOff(before, CONTAINER_BACK_OFF, now.epochMs, now) : undefined;
  const retry = pullBackOff ?? { seconds: RETRY_SECONDS, atMs: now.epochMs };
  updateStartState(state, container, { waiting: { reason, message }, pullBackOff, retry });
}

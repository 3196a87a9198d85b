import { messageOf } from "#base/errors";
import { normal, warning } from "#component/event-recorder";
import { passwordsFor } from "#images/pull-secrets";
import { formatGoDuration } from "#kube/go-duration";
import { imageNameProblem } from "#kube/image-reference";
import type { Container, Secret } from "#kube/types";
import type { Image } from "#proto/node";
import { hasRpcCode, RpcCode } from "#transport/rpc";
import { ConfigError } from "../../config/config-lookup.ts";
import { recordPodEvent, withFreshConfig, type PodContext } from "../pod-context.ts";

/** The error for a container that could not be created. The reason and message become its waiting state. */
export class StartFailure extends Error {
  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/**
 * Pulls a container's image as its pull policy says, with the events and errors of
 * `pkg/kubelet/images/image_manager.go`. With `Never`, an image that the runtime knows counts as present.
 */
export async function ensureImage(
  context: PodContext,
  container: Container,
  signal: AbortSignal,
): Promise<Image> {
  const { clock, images, runtime } = context.node;
  const { image: name = "", imagePullPolicy: policy } = container;
  const fail = (reason: string, message: string, event: string, eventMessage = message): never => {
    recordPodEvent(context, warning(event, eventMessage), container);
    recordPodEvent(context, warning("Failed", `Error: ${reason}`), container);
    throw new StartFailure(reason, message);
  };
  const nameProblem = imageNameProblem(name);
  if (nameProblem) fail("InvalidImageName", nameProblem, "InspectFailed");

  const secrets = await pullSecretsOf(context);
  const pulls = policy === "Always" || (policy !== "Never" && !images.has(name));
  if (pulls) recordPodEvent(context, normal("Pulling", `Pulling image "${name}"`), container);
  const startedMs = clock.monotonicMs();
  const failPull = (error: unknown): never => {
    const isMissing = hasRpcCode(error, RpcCode.NOT_FOUND);
    if (!isMissing && !hasRpcCode(error, RpcCode.FAILED_PRECONDITION)) throw error;
    const absent = `Container image "${name}" is not present with pull policy of Never`;
    if (isMissing && policy === "Never") return fail("ErrImageNeverPull", absent, "ErrImageNeverPull");
    const problem = messageOf(error);
    return fail("ErrImagePull", problem, "Failed", `Failed to pull image "${name}": ${problem}`);
  };
  // The runtime is asked even for an image that is present, since `kubedrill image load` may have replaced it.
  const request = pulls
    ? { name, always: policy === "Always", passwords: passwordsFor(name, secrets) }
    : { name, preloaded: true };
  const image = await runtime.pullImage(request, signal).catch(failPull);
  images.set(name, image);

  const took = formatGoDuration(clock.monotonicMs() - startedMs);
  const size = image.sizeBytes > 0 ? `. Image size: ${image.sizeBytes} bytes.` : "";
  const message = pulls
    ? `Successfully pulled image "${name}" in ${took} (${took} including waiting)${size}`
    : `Container image "${name}" already present on machine`;
  recordPodEvent(context, normal("Pulled", message), container);
  return image;
}

/** The pod's pull Secrets. One that is missing gives only a warning (`pkg/kubelet/kubelet_pods.go`). */
async function pullSecretsOf(context: PodContext): Promise<Secret[]> {
  const { node, state, config } = context;
  const names = (state.pod.spec.imagePullSecrets ?? []).flatMap(({ name }) => name || []);
  try {
    await withFreshConfig(node, () => {
      const missing = names.filter((name) => !config.secret(name));
      if (missing.length > 0) throw new ConfigError(missing.join(", "));
    });
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    const message = `Unable to retrieve some image pull secrets (${error.message}); attempting to pull the image may not succeed.`;
    recordPodEvent(context, warning("FailedToRetrieveImagePullSecret", message));
  }
  return names.flatMap((name) => config.secret(name) ?? []);
}

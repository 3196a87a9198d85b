import { messageOf } from "#base/errors";
import { normal, warning } from "#component/event-recorder";
import { formatGoDuration } from "#kube/go-duration";
import type { Container } from "#kube/types";
import type { Image } from "#proto/node";
import { hasRpcCode, RpcCode } from "#transport/rpc";
import { imageNameProblem } from "../../config/image-name.ts";
import { recordPodEvent, type PodContext } from "../pod-context.ts";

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

  const present = policy === "Always" ? undefined : images.get(name);
  const pulls = !present && policy !== "Never";
  if (pulls) recordPodEvent(context, normal("Pulling", `Pulling image "${name}"`), container);
  const startedMs = clock.monotonicMs();
  const failIfNotFound = (error: unknown): never => {
    if (!hasRpcCode(error, RpcCode.NOT_FOUND)) throw error;
    const problem = messageOf(error);
    if (pulls) return fail("ErrImagePull", problem, "Failed", `Failed to pull image "${name}": ${problem}`);
    const absent = `Container image "${name}" is not present with pull policy of Never`;
    return fail("ErrImageNeverPull", absent, "ErrImageNeverPull");
  };
  const image = present ?? (await runtime.pullImage(name, signal, !pulls).catch(failIfNotFound));
  images.set(name, image);

  const took = formatGoDuration(clock.monotonicMs() - startedMs);
  const message = pulls
    ? `Successfully pulled image "${name}" in ${took} (${took} including waiting)`
    : `Container image "${name}" already present on machine`;
  recordPodEvent(context, normal("Pulled", message), container);
  return image;
}

import type { KubeObject, Mutable } from "#kube/types";
import { LOOPBACK_PORTS_ANNOTATION, withLoopbackAnnotation } from "#pod-network/loopback-ports";

/** Only the server sets the annotation of loopback ports, so a write that leaves it out or edits it changes nothing. */
export function keepLoopbackPorts(object: Mutable<KubeObject>, old: KubeObject | undefined): void {
  object.metadata = withLoopbackAnnotation(
    object.metadata,
    old?.metadata.annotations?.[LOOPBACK_PORTS_ANNOTATION],
  );
}

// The facts about a Service's pods that both EndpointSlices and the older Endpoints hold.
import { isPodFinished, longRunningContainers } from "#kube/pods";
import type {
  EndpointPort,
  LabelSelector,
  Labels,
  ObjectReference,
  Pod,
  Service,
  ServicePort,
} from "#kube/types";

const HEADLESS_LABEL = "service.kubernetes.io/headless";

/** The selector of the Service's pods; undefined if the cluster does not manage its endpoints. */
export const podSelectorOf = ({ spec: { type, selector } }: Service): LabelSelector | undefined =>
  type === "ExternalName" || Object.keys(selector ?? {}).length === 0 ? undefined : { matchLabels: selector };

export const isHeadless = ({ spec }: Service): boolean => spec.clusterIP === "None";

export const isAddressable = (pod: Pod): boolean => Boolean(pod.status.podIP) && !isPodFinished(pod);

export function inheritedLabels(service: Service): Labels {
  const { [HEADLESS_LABEL]: headless, ...labels } = service.metadata.labels ?? {};
  return isHeadless(service) ? { ...labels, [HEADLESS_LABEL]: "" } : labels;
}

function targetPortOn(
  pod: Pod,
  { port, targetPort = port, protocol = "TCP" }: ServicePort,
): number | undefined {
  if (typeof targetPort === "number") return targetPort;
  return longRunningContainers(pod.spec)
    .flatMap(({ ports = [] }) => ports)
    .find((declared) => declared.name === targetPort && (declared.protocol ?? "TCP") === protocol)
    ?.containerPort;
}

/** The Service's ports as this pod serves them. A name that the pod does not declare is left out. */
export function portsOn(pod: Pod, service: Service): EndpointPort[] {
  return (service.spec.ports ?? []).flatMap((servicePort) => {
    const { name, protocol, appProtocol } = servicePort;
    const port = targetPortOn(pod, servicePort);
    return port === undefined ? [] : [{ name, port, protocol, appProtocol }];
  });
}

export interface Backend {
  readonly targetRef: ObjectReference;
  readonly nodeName?: string;
  readonly hostname?: string;
}

export function backendOf({ metadata: { namespace, name, uid }, spec }: Pod, service: Service): Backend {
  return {
    targetRef: { kind: "Pod", namespace, name, uid },
    nodeName: spec.nodeName,
    hostname: spec.subdomain === service.metadata.name ? spec.hostname : undefined,
  };
}

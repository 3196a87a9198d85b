// Decides which Ingresses and Gateways the built-in controller serves, and plans their routing.
import { classOfGateway, classOfGatewayClass, classOfIngress } from "#ingress/classes";
import { CONTROLLER_ANNOTATION, isControllerPod, type ControllerClass } from "#ingress/classes";
import { authorOfGatewayStatus, authorOfIngressStatus, type StatusAuthor } from "#ingress/ownership";
import type { RoutingContext } from "#ingress/references";
import { planRouting, type Routing, type RoutingObjects } from "#ingress/routing";
import type { GatewayClass } from "#kube/gateway";
import type { KubeObject, Pod, Service } from "#kube/types";

export interface ClusterObjects extends RoutingObjects {
  readonly pods: readonly Pod[];
  readonly services: readonly Service[];
}

export interface ClusterContext extends RoutingContext {
  /** Whether an image's own program runs, and not the stand-in. */
  readonly runsOwnProgram: (image: string) => boolean;
}

export interface ClusterPlan {
  readonly objects: ClusterObjects;
  readonly context: RoutingContext;
  readonly classes: readonly ControllerClass[];
  /** The routing of what the built-in controller serves. */
  readonly routing: Routing;
  readonly servedClasses: readonly GatewayClass[];
  /** The objects that are left to the user's own controllers, with those of the controllers' pods that are known. */
  readonly leftAlone: ReadonlyMap<KubeObject, readonly Pod[]>;
}

export function planCluster(objects: ClusterObjects, context: ClusterContext): ClusterPlan {
  const classes = new Map<string, { readonly controllerClass: ControllerClass; readonly pods: Pod[] }>();
  const leftAlone = new Map<KubeObject, readonly Pod[]>();

  function ownControllerPods(controllerClass: ControllerClass): Pod[] {
    const id = `${controllerClass.name} ${controllerClass.controller}`;
    const runsIt = (pod: Pod): boolean => {
      const containers = pod.spec.containers.filter(({ image = "" }) => context.runsOwnProgram(image));
      return isControllerPod(controllerClass, { ...pod, spec: { ...pod.spec, containers } });
    };
    const pods =
      classes.get(id)?.pods ??
      objects.pods.filter((pod) => isControllerPod(controllerClass, pod) && runsIt(pod));
    classes.set(id, { controllerClass, pods });
    return pods;
  }

  function isServed(object: KubeObject, controllerClass: ControllerClass, author: StatusAuthor): boolean {
    const choice = controllerClass.object?.metadata.annotations?.[CONTROLLER_ANNOTATION];
    if (choice === "built-in") return true;
    const pods = ownControllerPods(controllerClass);
    // Another's status reveals a controller that nothing else does. It also outlasts that controller's pods, so that
    // an outage of the user's controller stays one.
    const isOwn = choice === "own" || pods.length > 0 || author === "other";
    if (isOwn) leftAlone.set(object, pods);
    return !isOwn;
  }

  const ingresses = objects.ingresses.filter((ingress) =>
    isServed(ingress, classOfIngress(ingress, objects.ingressClasses), authorOfIngressStatus(ingress)),
  );
  const gateways = objects.gateways.filter((gateway) =>
    isServed(gateway, classOfGateway(gateway, objects.gatewayClasses), authorOfGatewayStatus(gateway)),
  );
  const servedClasses = objects.gatewayClasses.filter((each) =>
    isServed(each, classOfGatewayClass(each), authorOfGatewayStatus(each)),
  );
  return {
    objects,
    context,
    classes: [...classes.values()].map(({ controllerClass }) => controllerClass),
    routing: planRouting({ ...objects, ingresses, gateways }, context),
    servedClasses,
    leftAlone,
  };
}

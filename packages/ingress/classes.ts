// The class of an Ingress or a Gateway, and the pods of the controller that the class names.
import type { Gateway, GatewayClass } from "#kube/gateway";
import { isPodActive } from "#kube/pods";
import type { Ingress, IngressClass, KubeObject, Pod } from "#kube/types";
import { PRODUCTS, TRAEFIK, type Product } from "./products.ts";

export const CLASS_ANNOTATION = "kubernetes.io/ingress.class";
/** On a class, decides who serves it: `built-in`, or `own` for a controller that the user runs. */
export const CONTROLLER_ANNOTATION = "kubedrill.dev/controller";

export interface ControllerClass {
  /** Empty for an Ingress that names no class. */
  readonly name: string;
  /** The IngressClass or GatewayClass, and the controller that it names, if it exists. */
  readonly object?: KubeObject;
  readonly controller?: string;
  readonly product?: Product;
}

function classOf(name: string, object?: KubeObject, controller?: string): ControllerClass {
  // A class may have any name, so its controller counts for more.
  const product = PRODUCTS.find(({ classes }) => classes.test(controller ?? name));
  return { name, object, controller, product };
}

export function classOfIngress(
  { metadata, spec }: Ingress,
  classes: readonly IngressClass[],
): ControllerClass {
  const name = spec.ingressClassName ?? metadata.annotations?.[CLASS_ANNOTATION] ?? "";
  const object = classes.find((each) => each.metadata.name === name);
  return classOf(name, object, object?.spec.controller);
}

export const classOfGatewayClass = (object: GatewayClass): ControllerClass =>
  classOf(object.metadata.name, object, object.spec.controllerName);

export function classOfGateway({ spec }: Gateway, classes: readonly GatewayClass[]): ControllerClass {
  const object = classes.find(({ metadata }) => metadata.name === spec.gatewayClassName);
  return object ? classOfGatewayClass(object) : classOf(spec.gatewayClassName);
}

/** Tells a class's controller by its image, or by the controller's name in its arguments or variables. */
export function isControllerPod({ name, controller, product }: ControllerClass, pod: Pod): boolean {
  // Traefik also serves the Ingresses that name no class.
  const { image: pattern } = product ?? (name === "" ? TRAEFIK : {});
  const namesController = (text = ""): boolean =>
    controller !== undefined && (text === controller || text.endsWith(`=${controller}`));
  return (
    isPodActive(pod) &&
    pod.spec.containers.some(
      ({ image = "", command = [], args = [], env = [] }) =>
        pattern?.test(image) || [...command, ...args, ...env.map(({ value }) => value)].some(namesController),
    )
  );
}

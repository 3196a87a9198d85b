// The kinds of Gateway API that kubedrill serves, with the fields that it reads.
// Upstream: apis/v1 in kubernetes-sigs/gateway-api.
import { defineResource } from "./resources.ts";
import type { KubeObject, LabelSelector } from "./types.ts";

export const GATEWAY_GROUP = "gateway.networking.k8s.io";

export interface GatewayCondition {
  readonly type: string;
  readonly status: string;
  readonly reason: string;
  readonly message: string;
  readonly observedGeneration?: number;
  readonly lastTransitionTime?: string;
}

/** A reference to an object. The API server fills in the group and the kind that its place implies. */
export interface GatewayReference {
  readonly group?: string;
  readonly kind?: string;
  readonly namespace?: string;
  readonly name: string;
}

export interface GatewayClass extends KubeObject {
  readonly spec: { readonly controllerName: string; readonly parametersRef?: GatewayReference };
  readonly status?: { readonly conditions?: readonly GatewayCondition[] };
}

export interface GatewayListener {
  readonly name: string;
  readonly hostname?: string;
  readonly port: number;
  readonly protocol: string;
  readonly tls?: {
    readonly mode?: string;
    readonly certificateRefs?: readonly GatewayReference[];
    readonly options?: object;
    readonly frontendValidation?: object;
  };
  readonly allowedRoutes?: {
    readonly namespaces?: { readonly from?: string; readonly selector?: LabelSelector };
    readonly kinds?: readonly { readonly group?: string; readonly kind: string }[];
  };
}

export interface ListenerStatus {
  readonly name: string;
  readonly attachedRoutes: number;
  readonly supportedKinds: readonly { readonly group: string; readonly kind: string }[];
  readonly conditions: readonly GatewayCondition[];
}

export interface Gateway extends KubeObject {
  readonly spec: { readonly gatewayClassName: string; readonly listeners: readonly GatewayListener[] };
  readonly status?: {
    readonly addresses?: readonly { readonly type?: string; readonly value: string }[];
    readonly conditions?: readonly GatewayCondition[];
    readonly listeners?: readonly ListenerStatus[];
  };
}

export interface ParentRef extends GatewayReference {
  readonly sectionName?: string;
  readonly port?: number;
}

export interface NamedValue {
  readonly name: string;
  readonly value: string;
}

export interface HeaderChanges {
  readonly set?: readonly NamedValue[];
  readonly add?: readonly NamedValue[];
  readonly remove?: readonly string[];
}

export interface PathChange {
  readonly type: string;
  readonly replaceFullPath?: string;
  readonly replacePrefixMatch?: string;
}

export interface Redirect {
  readonly scheme?: string;
  readonly hostname?: string;
  readonly path?: PathChange;
  readonly port?: number;
  readonly statusCode?: number;
}

export interface RouteFilter {
  readonly type: string;
  readonly requestHeaderModifier?: HeaderChanges;
  readonly responseHeaderModifier?: HeaderChanges;
  readonly requestRedirect?: Redirect;
  readonly urlRewrite?: { readonly hostname?: string; readonly path?: PathChange };
}

export interface RouteMatch {
  readonly path?: { readonly type?: string; readonly value?: string };
  readonly headers?: readonly (NamedValue & { readonly type?: string })[];
  readonly queryParams?: readonly (NamedValue & { readonly type?: string })[];
  readonly method?: string;
}

export interface BackendRef extends GatewayReference {
  readonly port?: number;
  readonly weight?: number;
  readonly filters?: readonly RouteFilter[];
}

export interface RouteRule {
  readonly matches?: readonly RouteMatch[];
  readonly filters?: readonly RouteFilter[];
  readonly backendRefs?: readonly BackendRef[];
  readonly timeouts?: { readonly request?: string; readonly backendRequest?: string };
  readonly retry?: {
    readonly attempts?: number;
    readonly codes?: readonly number[];
    readonly backoff?: string;
  };
  readonly sessionPersistence?: object;
}

export interface ParentStatus {
  readonly parentRef: ParentRef;
  readonly controllerName: string;
  readonly conditions: readonly GatewayCondition[];
}

export interface HttpRoute extends KubeObject {
  readonly spec: {
    readonly parentRefs?: readonly ParentRef[];
    readonly hostnames?: readonly string[];
    readonly rules?: readonly RouteRule[];
  };
  readonly status?: { readonly parents: readonly ParentStatus[] };
}

export interface ReferenceGrant extends KubeObject {
  readonly spec: {
    readonly from: readonly { readonly group: string; readonly kind: string; readonly namespace: string }[];
    readonly to: readonly { readonly group: string; readonly kind: string; readonly name?: string }[];
  };
}

const V1 = `${GATEWAY_GROUP}/v1`;

export const gatewayClasses = defineResource<GatewayClass>(V1, "GatewayClass", "gatewayclasses", "Cluster");
export const gateways = defineResource<Gateway>(V1, "Gateway", "gateways");
export const httpRoutes = defineResource<HttpRoute>(V1, "HTTPRoute", "httproutes");
export const referenceGrants = defineResource<ReferenceGrant>(V1, "ReferenceGrant", "referencegrants");

/** The versions in which each of those kinds is served. The first is the stored one. */
export const GATEWAY_VERSIONS = ["v1", "v1beta1"];

export const GATEWAY_KINDS = [
  { resource: gatewayClasses, plural: "gatewayclasses", shortNames: ["gc"] },
  { resource: gateways, plural: "gateways", shortNames: ["gtw"] },
  { resource: httpRoutes, plural: "httproutes", shortNames: [] },
  { resource: referenceGrants, plural: "referencegrants", shortNames: ["refgrant"] },
];

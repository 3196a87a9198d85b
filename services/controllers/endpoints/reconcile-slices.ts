// Distributes endpoints among EndpointSlices, writing as few slices as it can.
// Upstream: staging/src/k8s.io/endpointslice/reconciler.go.
import { groupBy } from "#base/collections";
import { controlledBy, controllerOf, isTerminating, sameJson } from "#kube/meta";
import { endpointSlices } from "#kube/resources";
import { unlessEmpty } from "#kube/stored-form";
import type { Endpoint, EndpointSlice, KubeObject, Labels } from "#kube/types";
import { create, remove, together, update, type Action } from "../shared/actions.ts";

export const MANAGED_BY_LABEL = "endpointslice.kubernetes.io/managed-by";

/** The fields that all the endpoints of one slice share. */
type Shape = Pick<EndpointSlice, "addressType" | "ports">;

export interface DesiredEndpoint extends Shape {
  readonly endpoint: Endpoint;
}

/** The endpoints that an owner's slices should hold, and the slices' labels and size. */
export interface DesiredSlices {
  readonly owner: KubeObject;
  readonly labels: Labels;
  readonly desiredEndpoints: readonly DesiredEndpoint[];
  readonly maxPerSlice: number;
  /** The shape of the empty placeholder slice that is kept when there are no endpoints. */
  readonly placeholder?: Shape;
}

/** The content planned for one slice. `slice` is absent if the slice is yet to be created. */
interface PlannedSlice {
  readonly shape: Shape;
  readonly endpoints: Endpoint[];
  readonly slice?: EndpointSlice;
}

const shapeKey = ({ addressType, ports }: Shape): string =>
  `${addressType} ${(ports ?? [])
    .map((p) => `${p.name ?? ""}/${p.port}/${p.protocol}/${p.appProtocol ?? ""}`)
    .sort()
    .join()}`;

const identityOf = ({ addresses, targetRef }: Endpoint): string => `${addresses[0]} ${targetRef?.uid}`;

/** A slice's endpoints. The server stores an empty list as null. */
const endpointsIn = (slice: EndpointSlice): readonly Endpoint[] => slice.endpoints ?? [];

const isUnchanged = ({ slice, endpoints }: PlannedSlice): boolean =>
  slice !== undefined && sameJson(endpointsIn(slice), endpoints);

/**
 * Assigns the endpoints of one shape to slices. An endpoint stays in its slice, and new ones go first to slices
 * that must be written anyway.
 */
function assignToSlices(
  shape: Shape,
  desiredEndpoints: readonly DesiredEndpoint[],
  slices: readonly EndpointSlice[],
  max: number,
): PlannedSlice[] {
  const unplaced = new Map(desiredEndpoints.map(({ endpoint }) => [identityOf(endpoint), endpoint]));
  const plannedSlices: PlannedSlice[] = slices.map((slice) => ({
    shape,
    slice,
    endpoints: endpointsIn(slice).flatMap((endpoint) => {
      const wanted = unplaced.get(identityOf(endpoint));
      unplaced.delete(identityOf(endpoint));
      return wanted ?? [];
    }),
  }));
  const rest = [...unplaced.values()];
  const fullestFirst = plannedSlices.toSorted((a, b) => b.endpoints.length - a.endpoints.length);
  for (const planned of fullestFirst) {
    if (rest.length > 0 && !isUnchanged(planned))
      planned.endpoints.push(...rest.splice(0, max - planned.endpoints.length));
  }
  while (rest.length > 0) {
    const endpoints = rest.splice(0, max);
    const withRoom = fullestFirst.find((planned) => planned.endpoints.length + endpoints.length <= max);
    if (withRoom) withRoom.endpoints.push(...endpoints);
    else plannedSlices.push({ shape, endpoints });
  }
  return plannedSlices.filter(({ endpoints }) => endpoints.length > 0);
}

export function reconcileSlices(desired: DesiredSlices, existing: readonly EndpointSlice[]): Action[] {
  const { owner, labels, desiredEndpoints, maxPerSlice, placeholder } = desired;
  const present = existing.filter((slice) => !isTerminating(slice));
  const owned = present.filter((slice) => controllerOf(slice)?.uid === owner.metadata.uid);
  const byShape = groupBy(owned, shapeKey);
  const plannedSlices = [...groupBy(desiredEndpoints, shapeKey)].flatMap(([key, group]) =>
    assignToSlices(group[0], group, byShape.get(key) ?? [], maxPerSlice),
  );
  if (plannedSlices.length === 0 && placeholder) {
    plannedSlices.push({ shape: placeholder, endpoints: [], slice: byShape.get(shapeKey(placeholder))?.[0] });
  }

  const spare = new Set(present);
  for (const { slice } of plannedSlices) if (slice) spare.delete(slice);
  const writes = plannedSlices.flatMap((planned): Action[] => {
    if (isUnchanged(planned) && sameJson(planned.slice?.metadata.labels, labels)) return [];
    const { addressType, ports } = planned.shape;
    const content = { addressType, ports: unlessEmpty(ports ?? []), endpoints: planned.endpoints };
    // Rewriting a spare slice is one write, where deleting it and creating another are two.
    const slice =
      planned.slice ?? owned.find((other) => spare.has(other) && other.addressType === addressType);
    if (slice) {
      spare.delete(slice);
      return [update(endpointSlices, { ...slice, ...content, metadata: { ...slice.metadata, labels } })];
    }
    const { namespace, name } = owner.metadata;
    const metadata = { namespace, generateName: `${name}-`, labels, ownerReferences: [controlledBy(owner)] };
    return [create(endpointSlices, { metadata, ...content })];
  });
  return [...together(writes), ...together([...spare].map((slice) => remove(endpointSlices, slice)))];
}

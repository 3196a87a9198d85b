// Fits endpoints into slices, touching as few slices as it can.
import { groupBy } from "#base/collections";
import { controlledBy, controllerOf, isTerminating, sameJson } from "#kube/meta";
import { endpointSlices } from "#kube/resources";
import { unlessEmpty } from "#kube/stored-form";
import type { Endpoint, EndpointSlice, KubeObject, Labels } from "#kube/types";
import { create, remove, together, update, type Action } from "../shared/actions.ts";

export const MANAGED_BY_LABEL = "endpointslice.kubernetes.io/managed-by";

/** What all the endpoints of a slice have in common. */
type Shape = Pick<EndpointSlice, "addressType" | "ports">;

export interface Member extends Shape {
  readonly endpoint: Endpoint;
}

export interface Packing {
  readonly owner: KubeObject;
  readonly labels: Labels;
  readonly members: readonly Member[];
  readonly maxPerSlice: number;
  /** The shape of the empty slice that stands in when there are no members. */
  readonly placeholder?: Shape;
}

interface Bin {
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

/** The server stores an empty list as null. */
const endpointsIn = (slice: EndpointSlice): readonly Endpoint[] => slice.endpoints ?? [];

const isUnchanged = ({ slice, endpoints }: Bin): boolean =>
  slice !== undefined && sameJson(endpointsIn(slice), endpoints);

/** Endpoints stay in the slice they are in. New ones go first where a write is due anyway. */
function fill(
  shape: Shape,
  members: readonly Member[],
  slices: readonly EndpointSlice[],
  max: number,
): Bin[] {
  const unplaced = new Map(members.map(({ endpoint }) => [identityOf(endpoint), endpoint]));
  const bins: Bin[] = slices.map((slice) => ({
    shape,
    slice,
    endpoints: endpointsIn(slice).flatMap((endpoint) => {
      const wanted = unplaced.get(identityOf(endpoint));
      unplaced.delete(identityOf(endpoint));
      return wanted ?? [];
    }),
  }));
  const rest = [...unplaced.values()];
  const fullestFirst = bins.toSorted((a, b) => b.endpoints.length - a.endpoints.length);
  for (const bin of fullestFirst) {
    if (rest.length > 0 && !isUnchanged(bin))
      bin.endpoints.push(...rest.splice(0, max - bin.endpoints.length));
  }
  while (rest.length > 0) {
    const endpoints = rest.splice(0, max);
    const roomy = fullestFirst.find((bin) => bin.endpoints.length + endpoints.length <= max);
    if (roomy) roomy.endpoints.push(...endpoints);
    else bins.push({ shape, endpoints });
  }
  return bins.filter(({ endpoints }) => endpoints.length > 0);
}

export function packSlices(packing: Packing, existing: readonly EndpointSlice[]): Action[] {
  const { owner, labels, members, maxPerSlice, placeholder } = packing;
  const present = existing.filter((slice) => !isTerminating(slice));
  const owned = present.filter((slice) => controllerOf(slice)?.uid === owner.metadata.uid);
  const byShape = groupBy(owned, shapeKey);
  const bins = [...groupBy(members, shapeKey)].flatMap(([key, group]) =>
    fill(group[0], group, byShape.get(key) ?? [], maxPerSlice),
  );
  if (bins.length === 0 && placeholder) {
    bins.push({ shape: placeholder, endpoints: [], slice: byShape.get(shapeKey(placeholder))?.[0] });
  }

  const spare = new Set(present);
  for (const { slice } of bins) if (slice) spare.delete(slice);
  const writes = bins.flatMap((bin): Action[] => {
    if (isUnchanged(bin) && sameJson(bin.slice?.metadata.labels, labels)) return [];
    const { addressType, ports } = bin.shape;
    const content = { addressType, ports: unlessEmpty(ports ?? []), endpoints: bin.endpoints };
    // Rewriting a spare slice is one write, where deleting it and creating another are two.
    const slice = bin.slice ?? owned.find((other) => spare.has(other) && other.addressType === addressType);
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

// Lists the real images that ran, so that a report says which build it is about.
import { groupBy } from "#base/collections";
import type { Timeline } from "#record/record";

export interface RealImage {
  readonly image: string;
  readonly digest: string;
}

export function realImagesOf({ pods }: Timeline): RealImage[] {
  const all = pods
    .flatMap(({ containers }) => containers)
    .flatMap(({ image, digest }) => (digest === undefined ? [] : [{ image, digest }]));
  return [...groupBy(all, realImageLine).values()].map(([first]) => first);
}

export const REAL_IMAGES_TITLE = "Real images that ran";

export const realImageLine = ({ image, digest }: RealImage): string => `${image}: ${digest}`;

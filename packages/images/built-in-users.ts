import { baseNameOf, type ImageName } from "./image-name.ts";

/** The repositories of the real images that the built-ins stand for, and Docker Hub's under any mirror. */
const ORIGINALS = /(^(registry\.k8s\.io|k8s\.gcr\.io|docker\.io\/(polinux|hashicorp))\/.*|\/library\/[^/]+)$/;
const NOT_ROOT: Readonly<Record<string, string>> = { pause: "65535:65535", "http-echo": "65532:65532" };

/**
 * The `USER` of the real image for which a built-in runs. Undefined for an image that only has the same name, since
 * many such images differ from the original in just this.
 */
export const builtInUserOf = (name: ImageName): string | undefined =>
  ORIGINALS.test(name.repository) ? (NOT_ROOT[baseNameOf(name)] ?? "") : undefined;

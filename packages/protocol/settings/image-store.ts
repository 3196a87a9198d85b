/** Where a cluster finds real images. */
export interface ImageStoreLocation {
  readonly folder: string;
  /** The name under which the cluster's supervisor holds the images that its pods have used. */
  readonly holder?: string;
}

/** For a registry's host, or for `*`, the URLs to pull its images from. */
export type RegistryMirrors = Readonly<Record<string, readonly string[]>>;

/** Says why a text cannot be a mirror's URL, without quoting it, or gives undefined. */
export function mirrorProblem(text: string): string | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.search || url.hash)
    return "must be an http or https URL, such as https://mirror.example.com";
  return url.username || url.password
    ? "must not hold a password; use `docker login` for the mirror"
    : undefined;
}

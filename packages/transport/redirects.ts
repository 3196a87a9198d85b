// The redirect rules of Go's HTTP client, which the kubelet and Prometheus both use.

/** The number of requests after which a chain of redirects fails, counting the first. */
export const MAX_REDIRECTED_REQUESTS = 10;

const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);

/**
 * Returns the URL that a response to a GET of `url` redirects to, or undefined if it is no redirect or names no
 * valid URL.
 */
export function redirectTarget(
  { status, location }: { readonly status: number; readonly location?: string },
  url: URL,
): URL | undefined {
  const isRedirect = REDIRECT_STATUSES.has(status) && location && URL.canParse(location, url.href);
  return isRedirect ? new URL(location, url) : undefined;
}

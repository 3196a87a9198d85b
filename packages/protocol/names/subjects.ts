// NATS subjects. Their messages are in proto/.

/** Dots separate a subject's parts, and no Kubernetes name of a resource or node holds an underscore. */
const part = (name: string): string => name.replaceAll(".", "_");

/** FeedMessage: every change to a resource, or only to the pods of one node. */
export const feedSubject = (resourceId: string, node?: string): string =>
  node ? `feed.${part(resourceId)}.${part(node)}` : `feed.${part(resourceId)}`;

/** FeedBookmark. */
export const BOOKMARK_SUBJECT = "bookmark";

/** NodeUsage. */
export const usageSubject = (node: string): string => `usage.${part(node)}`;
export const ALL_USAGE_SUBJECTS = "usage.*";

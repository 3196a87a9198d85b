// NATS subjects. Their messages are in proto/.

/**
 * Makes a name one part of a subject. Dots separate the parts, and no name of a resource or a node holds an
 * underscore.
 */
const part = (name: string): string => name.replaceAll(".", "_");

/** Returns the subject of the FeedMessages with every change to a resource, or only to the pods of one node. */
export const feedSubject = (resourceId: string, node?: string): string =>
  node ? `feed.${part(resourceId)}.${part(node)}` : `feed.${part(resourceId)}`;

/** The subject of FeedBookmark messages. */
export const BOOKMARK_SUBJECT = "bookmark";

/** Returns the subject of a node's NodeUsage messages. */
export const usageSubject = (node: string): string => `usage.${part(node)}`;
export const ALL_USAGE_SUBJECTS = "usage.*";

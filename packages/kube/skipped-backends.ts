// How the API server reports a webhook or an aggregated API that it does not call, because a stand-in serves it.

/** The reason of the Event, whose message is also the warning that a client gets. */
export const BACKEND_SKIPPED = "BackendSkipped";

export const skippedBackendText = (subject: string, image: string): string =>
  `kubedrill skips ${subject}: its image ${image} is not run, and a stand-in cannot answer for it`;

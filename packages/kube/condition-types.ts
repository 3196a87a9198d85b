/** The types of condition that kinds of any origin tend to have. */
export const COMMON_CONDITION_TYPES: readonly string[] = [
  "Available",
  "Progressing",
  "Ready",
  "RecommendationProvided",
];

/** The condition types of the built-in kinds, with one line for each kind or two. */
export const CONDITION_TYPES: readonly string[] = [
  ...COMMON_CONDITION_TYPES,
  ...["ReplicaFailure"],
  ...["PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "DisruptionTarget"],
  ...["PodResizePending", "PodResizeInProgress"],
  ...["MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"],
  ...["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet", "Suspended"],
  ...["AbleToScale", "ScalingActive", "ScalingLimited"],
  ...["DisruptionAllowed"],
  ...["Resizing", "FileSystemResizePending"],
  ...["Established", "NamesAccepted", "Terminating"],
  ...["NamespaceContentRemaining", "NamespaceFinalizersRemaining", "NamespaceDeletionContentFailure"],
];

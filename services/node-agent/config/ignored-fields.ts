import { groupBy } from "#base/collections";
import type { Container, PodSpec } from "#kube/types";
import { TOKEN_PATH } from "#kube/well-known";
import type { IgnoredFieldInit } from "#proto/node";
import type { Capabilities } from "#protocol/settings/isolation";

/** The fields that need a container to have its own users, processes and network, among those that are set. */
function confiningFields(spec: PodSpec, container: Container): string[] {
  const context = { ...spec.securityContext, ...container.securityContext };
  const { runAsUser, runAsGroup, fsGroup, supplementalGroups, capabilities, privileged, sysctls } = context;
  const isSet = {
    runAsUser: runAsUser !== undefined,
    runAsGroup: runAsGroup !== undefined,
    fsGroup: fsGroup !== undefined,
    supplementalGroups: supplementalGroups?.length,
    capabilities: capabilities?.add?.length,
    privileged,
    sysctls: sysctls?.length,
    shareProcessNamespace: spec.shareProcessNamespace,
    targetContainerName: spec.ephemeralContainers?.find(({ name }) => name === container.name)
      ?.targetContainerName,
  };
  return Object.entries(isSet).flatMap(([field, value]) => (value ? field : []));
}

/** Names the fields of a container that this cluster cannot give effect to. Undefined if there are none. */
export function ignoredFieldsWarning(
  spec: PodSpec,
  container: Container,
  { hasContainerRoots, canOpenHostPorts, canConfineContainers }: Capabilities,
): string | undefined {
  const { volumeMounts = [], ports = [], workingDir, securityContext } = container;
  // Admission mounts the token in nearly every pod, so it is no sign that the manifest relies on files.
  const paths = volumeMounts.map(({ mountPath }) => mountPath).filter((path) => path !== TOKEN_PATH);
  const fields = [
    !hasContainerRoots && paths.length > 0 && `volumeMounts (${paths.join(", ")})`,
    !hasContainerRoots && workingDir && "workingDir",
    !canOpenHostPorts && ports.some(({ hostPort }) => hostPort) && "hostPort",
    !hasContainerRoots && securityContext?.readOnlyRootFilesystem && "readOnlyRootFilesystem",
    ...(canConfineContainers ? [] : confiningFields(spec, container)),
  ].filter(Boolean);
  if (fields.length === 0) return undefined;
  return `This cluster has no namespaces, so kubedrill ignores ${fields.join(", ")}`;
}

/** Words what the runtime could not honour, with a sentence for each reason. Undefined if it honoured everything. */
export function unhonouredFieldsWarning(ignored: readonly IgnoredFieldInit[]): string | undefined {
  const sentences = [...groupBy(ignored, ({ reason }) => reason)].map(
    ([reason, fields]) => `kubedrill cannot honour ${fields.map(({ field }) => field).join(", ")}: ${reason}`,
  );
  return sentences.join(". ") || undefined;
}

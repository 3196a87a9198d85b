import type { Container } from "#kube/types";
import { TOKEN_PATH } from "#kube/well-known";
import type { Capabilities } from "#protocol/settings/isolation";

/** Names the fields of a container that this cluster cannot give effect to. Undefined if there are none. */
export function ignoredFieldsWarning(
  container: Container,
  { hasContainerRoots, canOpenHostPorts }: Capabilities,
): string | undefined {
  const { volumeMounts = [], ports = [], workingDir, securityContext } = container;
  // Admission mounts the token in nearly every pod, so it is no sign that the manifest relies on files.
  const paths = volumeMounts.map(({ mountPath }) => mountPath).filter((path) => path !== TOKEN_PATH);
  const ignored = [
    !hasContainerRoots && paths.length > 0 && `volumeMounts (${paths.join(", ")})`,
    !hasContainerRoots && workingDir && "workingDir",
    !canOpenHostPorts && ports.some(({ hostPort }) => hostPort) && "hostPort",
    !hasContainerRoots && securityContext?.readOnlyRootFilesystem && "readOnlyRootFilesystem",
  ].filter(Boolean);
  if (ignored.length === 0) return undefined;
  return `This cluster has no namespaces, so kubedrill ignores ${ignored.join(", ")}`;
}

import type { Container } from "#kube/types";
import { TOKEN_PATH } from "#kube/well-known";

/** Says what the container asks for that takes a root or a network of its own, if anything. */
export function ignoredWithoutNamespaces(container: Container): string | undefined {
  const { volumeMounts = [], ports = [], workingDir, securityContext } = container;
  // Admission mounts the token in nearly every pod, so it is no sign that the manifest relies on files.
  const paths = volumeMounts.map(({ mountPath }) => mountPath).filter((path) => path !== TOKEN_PATH);
  const ignored = [
    paths.length > 0 && `volumeMounts (${paths.join(", ")})`,
    workingDir && "workingDir",
    ports.some(({ hostPort }) => hostPort) && "hostPort",
    securityContext?.readOnlyRootFilesystem && "readOnlyRootFilesystem",
  ].filter(Boolean);
  if (ignored.length === 0) return undefined;
  return `This cluster has no namespaces, so kubedrill ignores ${ignored.join(", ")}`;
}

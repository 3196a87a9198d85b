import type { Logger } from "pino";
import type { AdmissionAttributes } from "./plugin.ts";

/** Logs what Kubernetes would add to the request's entry in its audit log. */
export function logAudit(
  log: Logger,
  { user, operation, resource, subresource, namespace, name }: AdmissionAttributes,
  annotations: Readonly<Record<string, unknown>>,
): void {
  const request = { user: user.username, operation, resource: resource.id, subresource, namespace, name };
  log.info({ request, annotations }, "audit");
}

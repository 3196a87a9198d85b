// The values of `--path`.
import { UserError } from "#base/errors";
import { HIDDEN } from "#record/redaction/redactor";

export interface PathFlag {
  /** A workload's name, as in `--only`. Without it, the path is tried on every workload that speaks HTTP. */
  readonly workload?: string;
  /** A port of the Service or of the container. */
  readonly port?: number;
  readonly path: string;
}

export function parsePathFlag(text: string): PathFlag {
  const [, workload, port, path] = /^(?:([a-z0-9][a-z0-9./-]*)=)?(?::(\d{1,5}))?(\/[!-~]*)$/.exec(text) ?? [];
  if (path === undefined || Number(port ?? 1) < 1 || Number(port ?? 1) > 65_535) {
    throw new UserError(
      `--path ${JSON.stringify(text.replace(/\?.*/s, `?${HIDDEN}`).replace(/(?<=\/\/).*@/s, `${HIDDEN}@`))} must be [NAME=][:PORT]/PATH with no spaces, such as /cart or web=:8080/cart`,
    );
  }
  return { workload, port: port === undefined ? undefined : Number(port), path };
}

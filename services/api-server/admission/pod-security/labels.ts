// Reads a namespace's Pod Security labels. Upstream: staging/src/k8s.io/pod-security-admission/api/helpers.go.
import type { Labels } from "#kube/types";
import { invalid, type FieldError } from "../../errors/field-errors.ts";
import { LEVELS, type Level, type Standard } from "./standards.ts";

export const LABEL_PREFIX = "pod-security.kubernetes.io/";

export type Mode = "enforce" | "audit" | "warn";

export interface NamespacePolicy extends Readonly<Record<Mode, Standard>> {
  readonly errors: readonly FieldError[];
}

export const isStricter = (a: Level, b: Level): boolean => LEVELS.indexOf(a) > LEVELS.indexOf(b);

/** Such as `baseline:latest` or `restricted:v1.30`. */
export const formatStandard = ({ level, minor }: Standard): string =>
  `${level}:${minor === Infinity ? "latest" : `v1.${minor}`}`;

export function policyOf(labels: Labels = {}): NamespacePolicy {
  const errors: FieldError[] = [];
  const refuse = (key: string, why: string): void => {
    errors.push(invalid(`metadata.labels[${key}]`, labels[key], why));
  };

  function read(mode: Mode, ifInvalid: Level): Standard {
    const [levelKey, versionKey] = [LABEL_PREFIX + mode, `${LABEL_PREFIX}${mode}-version`];
    const level = LEVELS.find((each) => each === (labels[levelKey] ?? "privileged"));
    if (!level) refuse(levelKey, `must be one of ${LEVELS.join(", ")}`);
    const [version, minor = Infinity] =
      /^(?:latest|v1\.(0|[1-9]\d*))$/.exec(labels[versionKey] ?? "latest") ?? [];
    if (!version) refuse(versionKey, 'must be "latest" or "v1.x"');
    return { level: level ?? ifInvalid, minor: Number(minor) };
  }

  const [enforce, audit, warn] = [
    read("enforce", "restricted"),
    read("audit", "privileged"),
    read("warn", "privileged"),
  ];
  if (`${LABEL_PREFIX}warn` in labels || labels[`${LABEL_PREFIX}enforce`] !== enforce.level) {
    return { enforce, audit, warn, errors };
  }
  // Without a label of its own, `warn` follows `enforce`, so that a Deployment whose pods will be refused says so.
  const minor = `${LABEL_PREFIX}warn-version` in labels ? warn.minor : enforce.minor;
  return { enforce, audit, warn: { level: enforce.level, minor }, errors };
}

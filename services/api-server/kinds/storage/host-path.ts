// Upstream: pkg/apis/core/validation/validation.go.
import type { HostPathVolumeSource } from "#kube/types";
import { invalid } from "../../errors/field-errors.ts";
import { oneOf, present, type Errors } from "../validation/fields.ts";

const TYPES = [
  "",
  "BlockDevice",
  "CharDevice",
  "Directory",
  "DirectoryOrCreate",
  "File",
  "FileOrCreate",
  "Socket",
];

export function* checkHostPath(at: string, { path, type }: Partial<HostPathVolumeSource>): Errors {
  yield* present(`${at}.path`, path);
  if (path?.split("/").includes("..")) yield invalid(`${at}.path`, path, "must not contain '..'");
  yield* oneOf(`${at}.type`, type, TYPES);
}

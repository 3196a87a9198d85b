import type { CelFunc } from "@bufbuild/cel";
import { AUTHORIZER_FUNCTIONS } from "./authorizer.ts";
import { CORE_FUNCTIONS } from "./core.ts";
import { FORMAT_FUNCTIONS } from "./formats.ts";
import { LIST_FUNCTIONS } from "./lists.ts";
import { NETWORK_FUNCTIONS } from "./networks.ts";
import { OPTIONAL_FUNCTIONS } from "./optionals.ts";
import { QUANTITY_FUNCTIONS } from "./quantities.ts";
import { REGEX_FUNCTIONS } from "./regex.ts";
import { SEMVER_FUNCTIONS } from "./semver.ts";
import { URL_FUNCTIONS } from "./urls.ts";

/** What Kubernetes adds to CEL's standard functions and its string extension, or changes in them. */
export const KUBERNETES_FUNCTIONS: readonly CelFunc[] = [
  ...CORE_FUNCTIONS,
  ...OPTIONAL_FUNCTIONS,
  ...LIST_FUNCTIONS,
  ...REGEX_FUNCTIONS,
  ...URL_FUNCTIONS,
  ...QUANTITY_FUNCTIONS,
  ...NETWORK_FUNCTIONS,
  ...FORMAT_FUNCTIONS,
  ...SEMVER_FUNCTIONS,
  ...AUTHORIZER_FUNCTIONS,
];

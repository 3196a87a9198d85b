// Code that the stand-in and the built-in programs share, since each is a bundle from `images/` that Node runs.
import { join } from "node:path";
import type { ContainerSpec } from "#proto/node";
import { SETUP_VARIABLE } from "#protocol/messages/stand-in";
import { manifestEnvOf, mergeEnv } from "../environment.ts";
import { filesOfNode, shellTools } from "../host-tools.ts";
import type { ImageSourceDeps } from "../image-source.ts";
import type { Environment, Program } from "../program.ts";

export function bundleProgram(
  name: string,
  args: readonly string[],
  { host, imagesDirectory }: ImageSourceDeps,
  nodeFlags: readonly string[] = [],
): Omit<Program, "env"> {
  const { hostPaths, needsUsrLocal } = filesOfNode(host);
  return {
    argv: [host.node, ...nodeFlags, join(imagesDirectory, `${name}.cjs`), ...args],
    hostPaths: [...hostPaths, imagesDirectory],
    needsUsrLocal,
    fromManifest: false,
    hasControlChannel: false,
  };
}

/** The environment of `kubectl exec` beside a bundle. It restores the manifest's variables, which a bundle is not given. */
export function execEnvBesideBundle(
  spec: ContainerSpec,
  programEnv: Environment,
  { host, capabilities }: ImageSourceDeps,
): Environment {
  const { [SETUP_VARIABLE]: _setup, PATH, ...provided } = programEnv;
  return {
    PATH: PATH ?? shellTools(host, { prefersBusybox: false }).PATH,
    ...mergeEnv(manifestEnvOf(spec), provided, capabilities),
  };
}

import type { ShellImage } from "#images/built-ins";
import { pulledWithoutContent } from "#images/resolve";
import type { ContainerSpec } from "#proto/node";
import { manifestEnvOf, mergeEnv, SYSTEM_PATH } from "../environment.ts";
import { shellTools } from "../host-tools.ts";
import type { ImageSource, ImageSourceDeps, SandboxInfo } from "../image-source.ts";
import type { Program } from "../program.ts";

/** Runs the manifest's command on the host's shell and tools, for an image such as busybox or debian. */
export const builtInShellSource: ImageSource<"shell"> = (image, deps) => ({
  pulled: () => pulledWithoutContent(image),
  likelyPorts: ({ probedPorts }) => probedPorts,
  programFor: (spec, sandbox) => shellProgram(image, spec, sandbox, deps),
  planExec: (_spec, { command }) => ({ type: "run", argv: command }),
  execEnvironment: (_spec, env) => ({ hasTools: true, env }),
  describe: () => ({ program: "built-in" }),
});

/** A shell with no command and no input exits at once with 0. Nothing from the manifest is needed to do the same. */
const EXITS_AT_ONCE: Program = {
  argv: ["/bin/sh", "-c", ":"],
  env: { PATH: SYSTEM_PATH },
  hostPaths: [],
  fromManifest: false,
  hasControlChannel: false,
};

export function shellProgram(
  { shell, prefersBusybox }: Omit<ShellImage, "type">,
  spec: ContainerSpec,
  sandbox: SandboxInfo,
  { host, capabilities }: ImageSourceDeps,
): Program {
  const argv = [...spec.command, ...spec.args];
  if (argv.length === 0 && (spec.stdin || spec.tty)) argv.push(shell);
  if (argv.length === 0) return EXITS_AT_ONCE;
  // The bash image's entrypoint passes options to bash.
  if (shell === "bash" && prefersBusybox && argv[0]?.startsWith("-")) argv.unshift(shell);
  const { PATH, hostPaths } = shellTools(host, { prefersBusybox });
  const env = { PATH, ...mergeEnv(manifestEnvOf(spec), sandbox.env, capabilities) };
  return { argv, env, hostPaths, fromManifest: true, hasControlChannel: false };
}

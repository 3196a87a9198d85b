import { pulledWithoutContent, type MappedProgram } from "#images/resolve";
import type { ContainerSpec } from "#proto/node";
import {
  expand,
  expandAll,
  manifestEnvOf,
  mergeEnv,
  portVariables,
  SYSTEM_PATH,
  withoutLoaders,
} from "../environment.ts";
import type { ImageSource, ImageSourceDeps, SandboxInfo } from "../image-source.ts";
import type { Program } from "../program.ts";

/** Runs the user's own program for an image that a rule of the cluster file maps to a command. */
export const mappedProgramSource: ImageSource<"mapped"> = (mapped, deps) => ({
  pulled: () => pulledWithoutContent(mapped),
  likelyPorts: ({ probedPorts }) => probedPorts,
  programFor: (spec, sandbox) => mappedProgram(mapped.rule, spec, sandbox, deps),
  planExec: (_spec, { command }) => ({ type: "run", argv: command }),
  execEnvironment: (_spec, env) => ({ hasTools: true, env }),
  describe: () => ({ program: "own" }),
});

function mappedProgram(
  rule: MappedProgram["rule"],
  spec: ContainerSpec,
  sandbox: SandboxInfo,
  { host, capabilities, allowsManifestCommands }: ImageSourceDeps,
): Program {
  const { command, directory, env: ruleEnv = {} } = rule;
  const manifestEnv = manifestEnvOf(spec);
  const allowedEnv = allowsManifestCommands ? manifestEnv : withoutLoaders(manifestEnv);
  const installation = host.installationOf(command[0] ?? "", directory, [
    ...command.slice(1),
    ...Object.values(ruleEnv),
  ]);

  const containerPorts = [...spec.ports.map(({ number }) => number), ...spec.probedPorts];
  const ports = portVariables(containerPorts, sandbox.env);
  const PATH = [...installation.searchFirst, host.path, SYSTEM_PATH].join(":");
  const baseEnv = { ...ports, PATH, ...mergeEnv(allowedEnv, sandbox.env, capabilities) };

  // The command may be a script, so no text from the manifest is expanded into it.
  const references = { ...ports, ...expandAll(ruleEnv, ports) };
  const [program = "", ...args] = command.map((word) => expand(word, references));
  // The manifest's PATH was written for its image, so the program is named by the path at which it was found.
  const ruleArgv = [...(installation.command ?? [program]), ...args];

  const manifestHasCommand = spec.command.length + spec.args.length > 0;
  const fromManifest = manifestHasCommand && rule.useManifestCommand === true;
  const entrypoint = spec.command.length > 0 ? spec.command : ruleArgv;
  const ignored = [
    ...(manifestHasCommand && !fromManifest ? ["command and args (see useManifestCommand)"] : []),
    ...Object.keys(manifestEnv)
      .filter((name) => !(name in allowedEnv))
      .map((name) => `${name} (see --allow-host-commands)`),
  ];
  return {
    argv: fromManifest ? [...entrypoint, ...spec.args] : ruleArgv,
    env: { ...baseEnv, ...expandAll(ruleEnv, baseEnv) },
    directory,
    hostPaths: [
      ...(directory === undefined ? [] : [directory]),
      ...(rule.mounts ?? []),
      ...installation.files,
      ...(installation.impliedFolders ?? []),
    ],
    needsUsrLocal: true,
    fromManifest,
    hasControlChannel: false,
    notice: ignored.length > 0 ? `kubedrill: ignoring the manifest's ${ignored.join(", ")}` : undefined,
  };
}

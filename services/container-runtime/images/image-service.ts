// Turns image names into programs. Nothing here starts one.
import { basename, join } from "node:path";
import { UserError } from "#base/errors";
import type { BundledImage, ShellImage } from "#images/built-ins";
import { sleepMsOf } from "#images/hook-sleep";
import { pulledImage, requireImage, resolveImage, type PulledImage, type Resolution } from "#images/resolve";
import { ExecPurpose, type ContainerSpec, type ExecRequest } from "#proto/node";
import type { ContainerReading } from "#protocol/messages/container-reading";
import type { RuntimeLaunch } from "#protocol/messages/launch";
import type { ProbeKind } from "#protocol/messages/probe-streak";
import { SETUP_VARIABLE, type StandInPort } from "#protocol/messages/stand-in";
import { settingsIn, variableOf, type ProfileText } from "#protocol/settings/stand-in-profile";
import { refusal } from "#transport/rpc";
import { expand, expandAll, forBundle, hostPortVariables, portVariables } from "./environment.ts";
import { SYSTEM_PATH, withoutLoaders } from "./environment.ts";
import { filesOfNode, hostTools, type HostTools } from "./host-tools.ts";
import type { Environment, ExecPlan, Program, Visit } from "./program.ts";
import { standInPorts, standInSetup } from "./stand-in-setup.ts";

export type { Environment, ExecPlan, Program };

/** What the runtime knows of a container's deps. */
export interface Placement {
  /** `namespace/name` */
  readonly pod: string;
  /** `PORT`, `HOSTNAME`, `HOME` and, without namespaces, `KUBEDRILL_PORTS`. */
  readonly env: Environment;
}

type CatalogLaunch = Pick<RuntimeLaunch, "cluster" | "directory" | "imagesDirectory" | "busybox">;

const PROBE_KINDS: ReadonlyMap<ExecPurpose, ProbeKind> = new Map([
  [ExecPurpose.STARTUP_PROBE, "startup"],
  [ExecPurpose.READINESS_PROBE, "readiness"],
  [ExecPurpose.LIVENESS_PROBE, "liveness"],
]);

const envOf = (spec: ContainerSpec): Environment =>
  Object.fromEntries(spec.env.map(({ name, value }) => [name, value]));

/** The arguments for a bundled program; undefined if the manifest's command is some other program. */
function argumentsFor({ entrypoints }: BundledImage, { command, args }: ContainerSpec): string[] | undefined {
  const [program, ...rest] = command;
  return program === undefined || entrypoints.includes(basename(program)) ? [...rest, ...args] : undefined;
}

export class ImageCatalog {
  constructor(
    private readonly launch: CatalogLaunch,
    private readonly host: HostTools = hostTools(launch),
  ) {}

  /** Answers PullImage. Throws NOT_FOUND. */
  pull(image: string): PulledImage {
    return pulledImage(image, this.launch.cluster);
  }

  /** Ports that it may listen on beyond those it declares. Ask first: `programFor` needs their loopback ports. */
  extraPorts(spec: ContainerSpec): readonly number[] {
    const ports = new Set(this.likelyPorts(spec));
    return [...ports].filter((port) => spec.ports.every(({ number }) => number !== port));
  }

  /** Throws FAILED_PRECONDITION for a bad profile, or a command that a built-in does not have. */
  programFor(spec: ContainerSpec, placement: Placement): Program {
    const image = this.resolve(spec.image);
    try {
      switch (image.type) {
        case "mapped":
          return this.mapped(image, spec, placement);
        case "shell":
          return this.shell(image, spec, placement);
        case "bundled":
          return this.bundled(image, spec, placement);
        case "stand-in": {
          const setup = standInSetup(spec, {
            pod: placement.pod,
            settings: image.settings,
            env: envOf(spec),
            ports: this.standInPorts(spec, image.settings),
          });
          const env = {
            ...forBundle(envOf(spec)),
            ...hostPortVariables(this.launch.cluster.hostPorts),
            ...placement.env,
            [SETUP_VARIABLE]: JSON.stringify(setup),
          };
          const program = this.bundle("stand-in", []);
          const hostPaths = [...program.hostPaths, ...this.tools(false).hostPaths];
          return { ...program, env, hostPaths, controlled: true };
        }
      }
    } catch (error) {
      throw error instanceof UserError ? refusal(error.message) : error;
    }
  }

  execFor(spec: ContainerSpec, { command, purpose }: Pick<ExecRequest, "command" | "purpose">): ExecPlan {
    const image = this.resolve(spec.image);
    if (image.type === "stand-in") {
      const probe = PROBE_KINDS.get(purpose);
      if (probe) return { type: "ask", probe };
      const afterMs = sleepMsOf(expand(command.join(" "), envOf(spec)));
      return { type: "answer", afterMs, exitCode: 0, output: "" };
    }
    if (image.type === "bundled" && !image.hasShell) return { type: "missing" };
    return { type: "run", argv: command };
  }

  /** `running` is the environment of its program, from which ours leave out most of the manifest's. */
  visitFor(spec: ContainerSpec, running: Environment): Visit {
    const image = this.resolve(spec.image);
    if (image.type === "mapped" || image.type === "shell") return { hasTools: true, env: running };
    const { [SETUP_VARIABLE]: _setup, PATH = this.tools(false).PATH, ...placed } = running;
    const env = { PATH, ...this.merge(envOf(spec), { env: placed }) };
    if (image.type === "bundled") return { hasTools: image.hasShell, env };
    const notice = `kubedrill: a stand-in runs in place of ${spec.image}, so these are your machine's programs, not the image's`;
    return { hasTools: true, env, notice };
  }

  /** What kind of program a running container is. */
  describe(spec: ContainerSpec): Pick<ContainerReading, "program" | "profile"> {
    const image = this.resolve(spec.image);
    if (image.type !== "stand-in") return { program: image.type === "mapped" ? "own" : "built-in" };
    return { program: "stand-in", profile: { ...image.settings, ...settingsIn(envOf(spec)) } };
  }

  private resolve(image: string): Exclude<Resolution, { type: "missing" }> {
    return requireImage(image, this.launch.cluster);
  }

  private likelyPorts(spec: ContainerSpec): readonly number[] {
    const image = this.resolve(spec.image);
    if (image.type === "stand-in") return this.standInPorts(spec, image.settings).map(({ number }) => number);
    if (image.type !== "bundled") return spec.probedPorts;
    const args = argumentsFor(image, spec);
    return [...spec.probedPorts, ...(args ? image.ports(args) : [])];
  }

  private standInPorts(spec: ContainerSpec, settings: ProfileText): readonly StandInPort[] {
    return standInPorts(spec, envOf(spec)[variableOf("listens")] ?? settings.listens, (name) => {
      const image = resolveImage(name, this.launch.cluster);
      return image.type === "stand-in" ? image.settings : undefined;
    });
  }

  /** A manifest may set its own PORT, except where ours is the only one that it can be reached on. */
  private merge(manifest: Environment, { env }: Pick<Placement, "env">): Environment {
    if (this.launch.cluster.isolation === "namespaces") return { ...env, ...manifest };
    const { HOME: _home, HOSTNAME: _hostname, ...ports } = env;
    return { ...env, ...manifest, ...ports };
  }

  private mapped(
    { rule, command }: Extract<Resolution, { type: "mapped" }>,
    spec: ContainerSpec,
    placement: Placement,
  ): Program {
    const { isolation, allowHostCommands } = this.launch.cluster;
    const asked = envOf(spec);
    const allowed = isolation === "namespaces" || allowHostCommands ? asked : withoutLoaders(asked);
    const installation = this.host.installationOf(command[0] ?? "", rule.directory, [
      ...command.slice(1),
      ...Object.values(rule.env ?? {}),
    ]);
    const PATH = [...installation.searchFirst, this.host.path, SYSTEM_PATH].join(":");
    const base = { PATH, ...this.merge(allowed, placement) };
    const containerPorts = [...spec.ports.map(({ number }) => number), ...spec.probedPorts];
    const ports = portVariables(containerPorts, placement.env);
    const env = { ...ports, ...base, ...expandAll(rule.env ?? {}, { ...ports, ...base }) };

    // The command may be a script, so no text of the manifest's is put into it.
    const references = { ...ports, ...expandAll(rule.env ?? {}, ports) };
    const [program = "", ...words] = command.map((word) => expand(word, references));
    // A manifest's PATH was written for its image's folders, and must not lose the user's program.
    const own = [...(installation.command ?? [program]), ...words];
    const hasWords = spec.command.length + spec.args.length > 0;
    const fromManifest = hasWords && rule.useManifestCommand === true;
    const ignored = [
      ...(hasWords && !fromManifest ? ["command and args (see useManifestCommand)"] : []),
      ...Object.keys(asked)
        .filter((name) => !(name in allowed))
        .map((name) => `${name} (see --allow-host-commands)`),
    ];
    return {
      argv: fromManifest ? [...(spec.command.length > 0 ? spec.command : own), ...spec.args] : own,
      env,
      directory: rule.directory,
      hostPaths: [
        ...(rule.directory === undefined ? [] : [rule.directory]),
        ...(rule.mounts ?? []),
        ...installation.files,
        ...(installation.impliedFolders ?? []),
      ],
      needsUsrLocal: true,
      fromManifest,
      controlled: false,
      notice: ignored.length > 0 ? `kubedrill: ignoring the manifest's ${ignored.join(", ")}` : undefined,
    };
  }

  private shell({ shell, prefersBusybox }: ShellImage, spec: ContainerSpec, placement: Placement): Program {
    const words = [...spec.command, ...spec.args];
    if (words.length === 0 && (spec.stdin || spec.tty)) words.push(shell);
    // With no input a shell ends at once, with 0. That needs no sandbox, nor anything from the manifest.
    if (words.length === 0) {
      const env = { PATH: SYSTEM_PATH };
      return { argv: ["/bin/sh", "-c", ":"], env, hostPaths: [], fromManifest: false, controlled: false };
    }
    // The bash image's entrypoint hands options to bash.
    if (shell === "bash" && prefersBusybox && words[0]?.startsWith("-")) words.unshift(shell);
    const { PATH, hostPaths } = this.tools(prefersBusybox);
    const env = { PATH, ...this.merge(envOf(spec), placement) };
    return { argv: words, env, hostPaths, fromManifest: true, controlled: false };
  }

  private bundled(image: BundledImage, spec: ContainerSpec, placement: Placement): Program {
    const args = argumentsFor(image, spec);
    if (args) {
      const program = this.bundle(image.bundle, args);
      const { PATH, hostPaths } = image.hasShell ? this.tools(true) : { PATH: SYSTEM_PATH, hostPaths: [] };
      const env = { PATH, ...forBundle(envOf(spec)), ...placement.env };
      return { ...program, env, hostPaths: [...program.hostPaths, ...hostPaths] };
    }
    if (image.hasShell)
      return this.shell({ type: "shell", shell: "sh", prefersBusybox: true }, spec, placement);
    throw new UserError(
      `kubedrill's built-in ${image.bundle} image has no ${JSON.stringify(spec.command[0])}: ` +
        `it can only run ${image.entrypoints.join(" or ")}`,
    );
  }

  private bundle(name: string, args: readonly string[]): Omit<Program, "env"> {
    const script = join(this.launch.imagesDirectory, `${name}.cjs`);
    const { hostPaths, needsUsrLocal } = filesOfNode(this.host);
    return {
      argv: [this.host.node, script, ...args],
      hostPaths: [...hostPaths, this.launch.imagesDirectory],
      needsUsrLocal,
      fromManifest: false,
      controlled: false,
    };
  }

  private tools(prefersBusybox: boolean): { PATH: string; hostPaths: readonly string[] } {
    const applets = this.host.applets();
    if (!applets) return { PATH: SYSTEM_PATH, hostPaths: [] };
    const PATH = prefersBusybox ? `${applets.folder}:${SYSTEM_PATH}` : `${SYSTEM_PATH}:${applets.folder}`;
    return { PATH, hostPaths: [applets.folder, applets.busybox] };
  }
}

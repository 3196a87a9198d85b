import { sleepMsOf } from "#images/hook-sleep";
import { adviceForContainer } from "#images/real-image-advice";
import { pulledWithoutContent } from "#images/resolve";
import { standInPorts } from "#images/stand-in-listeners";
import { ExecPurpose, type ContainerSpec } from "#proto/node";
import type { ProbeKind } from "#protocol/messages/probe-streak";
import { SETUP_VARIABLE, type StandInPort } from "#protocol/messages/stand-in";
import { settingsIn, variableOf } from "#protocol/settings/stand-in-profile";
import { expand, forBundle, hostPortVariables, manifestEnvOf } from "../environment.ts";
import { shellTools } from "../host-tools.ts";
import type { ImageSource } from "../image-source.ts";
import { bundleProgram, execEnvBesideBundle } from "./bundle.ts";
import { standInFlags } from "./stand-in-flags.ts";
import { standInSetup } from "./stand-in-setup.ts";

export const PROBE_KINDS: ReadonlyMap<ExecPurpose, ProbeKind> = new Map([
  [ExecPurpose.STARTUP_PROBE, "startup"],
  [ExecPurpose.READINESS_PROBE, "readiness"],
  [ExecPurpose.LIVENESS_PROBE, "liveness"],
]);

/** Runs the stand-in in place of an image. */
export const standInSource: ImageSource<"stand-in"> = (resolution, deps) => {
  const { settings } = resolution;
  const obstacles = { hasRule: resolution.isByRule, lacksNamespaces: !deps.capabilities.hasContainerRoots };
  const portsOf = (spec: ContainerSpec): readonly StandInPort[] => {
    const listens = manifestEnvOf(spec)[variableOf("listens")] ?? settings.listens;
    return standInPorts(spec, listens, deps.inspect);
  };
  return {
    pulled: () => pulledWithoutContent(resolution),

    likelyPorts: (spec) => portsOf(spec).map(({ number }) => number),

    programFor(spec, sandbox) {
      const manifestEnv = manifestEnvOf(spec);
      const setup = standInSetup(spec, {
        pod: sandbox.pod,
        advice: adviceForContainer(spec.image, obstacles),
        settings,
        env: manifestEnv,
        ports: portsOf(spec),
      });
      const env = {
        ...forBundle(manifestEnv),
        ...hostPortVariables(deps.cluster.hostPorts),
        ...sandbox.env,
        [SETUP_VARIABLE]: JSON.stringify(setup),
      };
      const program = bundleProgram("stand-in", [], deps, standInFlags(process.versions.node));
      const tools = shellTools(deps.host, { prefersBusybox: false });
      return {
        ...program,
        env,
        hostPaths: [...program.hostPaths, ...tools.hostPaths],
        hasControlChannel: true,
      };
    },

    // The command was written for the real image. A probe asks the stand-in instead, and a hook only takes its time.
    planExec(spec, { command, purpose }) {
      const probe = PROBE_KINDS.get(purpose);
      if (probe) return { type: "ask", probe };
      const afterMs = sleepMsOf(expand(command.join(" "), manifestEnvOf(spec)));
      return { type: "answer", afterMs, exitCode: 0, output: "" };
    },

    execEnvironment: (spec, programEnv) => ({
      hasTools: true,
      env: execEnvBesideBundle(spec, programEnv, deps),
      notice: `kubedrill: a stand-in runs in place of ${spec.image}, so these are your machine's programs, not the image's${adviceForContainer(spec.image, obstacles)}`,
    }),

    describe: (spec) => ({
      program: "stand-in",
      profile: { ...settings, ...settingsIn(manifestEnvOf(spec)) },
    }),
  };
};

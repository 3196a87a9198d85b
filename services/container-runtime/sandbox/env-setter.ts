// The last step before a program runs, which gives it exactly its own variables. A shell cannot do that:
// it drops names such as `log.level`, and keeps some others for itself.
import { isProgram } from "#toolbox/programs";
import type { Environment } from "../images/program.ts";
import { runTool, shell, TOOL_ENV } from "../processes/tools.ts";

export interface CommandLine {
  readonly argv: readonly string[];
  readonly env: Environment;
}

/**
 * Gives a command line that replaces itself with `argv`. Each of `carriers` names a variable that
 * holds one `NAME=value` of the program's environment.
 */
export type EnvSetter = (carriers: readonly string[], argv: readonly string[]) => string[];

const ENV = "/usr/bin/env";
const PERL = "/usr/bin/perl";

const PERL_SCRIPT = `%ENV = map { split /=/, $ENV{$_}, 2 } split / /, shift;
exec { $ARGV[0] } @ARGV;
my $code = $! == 2 ? 127 : 126;
print STDERR "$ARGV[0]: $!\\n";
exit $code`;

/** `env` would take a program with "=" in its name for one more variable. */
const programFor = (argv: readonly string[]): readonly string[] =>
  argv[0]?.includes("=") ? shell('exec "$@"', ...argv) : argv;

export const ENV_SETTERS = {
  gnu: (carriers, argv) => [
    ENV,
    ["-S-i", "--", ...carriers.map((name) => `\${${name}}`)].join(" "),
    ...programFor(argv),
  ],
  perl: (carriers, argv) => [PERL, "-e", PERL_SCRIPT, "--", carriers.join(" "), ...argv],
  /** For BusyBox's `env`, which has no -S. The values are among its arguments until it has run. */
  posix: (carriers, argv) =>
    shell(`exec ${ENV} -i -- ${carriers.map((name) => `"$${name}"`).join(" ")} "$@"`, ...programFor(argv)),
} satisfies Record<string, EnvSetter>;

/**
 * No way of calling uutils' `env` is safe. Version 0.0.30 stays as the program's parent, where it takes
 * PID 1 and its signals, and it reads a `-S` or `-u` among the program's arguments as its own.
 */
export async function findEnvSetter(): Promise<EnvSetter> {
  const version = await runTool([ENV, "--version"]).catch(() => "");
  if (version.includes("(GNU coreutils)")) return ENV_SETTERS.gnu;
  return isProgram(PERL) ? ENV_SETTERS.perl : ENV_SETTERS.posix;
}

/** Carries the variables under names that mean nothing to the tools that run before the program. */
export function withCarriedEnv(setEnv: EnvSetter, { argv, env }: CommandLine): CommandLine {
  const carried = Object.fromEntries(
    Object.entries(env).map(([name, value], index) => [`V${index}`, `${name}=${value}`]),
  );
  return { argv: setEnv(Object.keys(carried), argv), env: { ...TOOL_ENV, ...carried } };
}

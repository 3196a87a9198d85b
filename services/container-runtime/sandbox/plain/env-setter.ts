// Gives a program exactly its own environment variables, as the last step before it runs. A shell cannot do that: it
// drops names such as `log.level`, and reserves some others.
import { isProgram } from "#toolbox/programs";
import type { Environment } from "../../images/program.ts";
import { runTool, shell, TOOL_ENV } from "../../processes/tools.ts";

export interface CommandLine {
  readonly argv: readonly string[];
  readonly env: Environment;
}

/**
 * Builds a command line that execs `argv` with a new environment. Each of `carriers` names a variable that holds
 * one `NAME=value` of that environment.
 */
export type EnvSetter = (carriers: readonly string[], argv: readonly string[]) => string[];

const ENV = "/usr/bin/env";
const PERL = "/usr/bin/perl";

const PERL_SCRIPT = `%ENV = map { split /=/, $ENV{$_}, 2 } split / /, shift;
exec { $ARGV[0] } @ARGV;
my $code = $! == 2 ? 127 : 126;
print STDERR "$ARGV[0]: $!\\n";
exit $code`;

/** Wraps a program with "=" in its name in a shell, because `env` would take that name for one more variable. */
const programFor = (argv: readonly string[]): readonly string[] =>
  argv[0]?.includes("=") ? shell('exec "$@"', ...argv) : argv;

export const ENV_SETTERS = {
  gnu: (carriers, argv) => [
    ENV,
    ["-S-i", "--", ...carriers.map((name) => `\${${name}}`)].join(" "),
    ...programFor(argv),
  ],
  perl: (carriers, argv) => [PERL, "-e", PERL_SCRIPT, "--", carriers.join(" "), ...argv],
  /** The setter for BusyBox's `env`, which has no -S. The values are visible among its arguments until it has run. */
  posix: (carriers, argv) =>
    shell(`exec ${ENV} -i -- ${carriers.map((name) => `"$${name}"`).join(" ")} "$@"`, ...programFor(argv)),
} satisfies Record<string, EnvSetter>;

/**
 * Chooses a setter that works on this host. The `env` of uutils is never used: version 0.0.30 stays as the
 * program's parent, where it takes PID 1 and its signals, and it reads a `-S` or `-u` among the program's
 * arguments as its own.
 */
export async function findEnvSetter(): Promise<EnvSetter> {
  const version = await runTool([ENV, "--version"]).catch(() => "");
  if (version.includes("(GNU coreutils)")) return ENV_SETTERS.gnu;
  return isProgram(PERL) ? ENV_SETTERS.perl : ENV_SETTERS.posix;
}

/** Wraps a command so that its variables travel under neutral names, which cannot affect the tools that run before it. */
export function withCarriedEnv(setEnv: EnvSetter, { argv, env }: CommandLine): CommandLine {
  const carried = Object.fromEntries(
    Object.entries(env).map(([name, value], index) => [`V${index}`, `${name}=${value}`]),
  );
  return { argv: setEnv(Object.keys(carried), argv), env: { ...TOOL_ENV, ...carried } };
}

import { parseLoopbackPorts } from "#pod-network/loopback-ports";
import type { ContainerSpec } from "#proto/node";
import { loopbackVariableOf } from "#protocol/messages/stand-in";
import { HOST_NAME } from "#protocol/names/network";
import type { Capabilities } from "#protocol/settings/isolation";
import type { Environment } from "./program.ts";

export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/** Variables through which a manifest could make an interpreter or the loader run code of its choice. */
const LOADS_CODE =
  /^(PATH|HOME|ENV|BASH_.*|SHELLOPTS|PS4|ZDOTDIR|LD_.*|DYLD_.*|GCONV_PATH|OPENSSL_(CONF|ENGINES|MODULES)|NODE_(OPTIONS|PATH)|npm_config_.*|PYTHON(PATH|HOME|STARTUP|USERBASE|WARNINGS|BREAKPOINT)|PERL5?(OPT|LIB|DB)|RUBY(OPT|LIB)|(_|JDK_)?JAVA_(TOOL_)?OPTIONS|CLASSPATH|DOTNET_STARTUP_HOOKS|GOFLAGS)$/i;

/**
 * The variables that the bundled programs read. The others were meant for the real image, and could change how
 * Node runs.
 */
const READ_BY_BUNDLES = /^(HOSTNAME|ECHO_TEXT|\w+_SERVICE_PORT|\w+_PORT_\d+_TCP_PORT)$/;

export const manifestEnvOf = ({ env }: ContainerSpec): Environment =>
  Object.fromEntries(env.map(({ name, value }) => [name, value]));

/** Combines the manifest's variables with the sandbox's. The manifest wins, except for ports in the host's network. */
export function mergeEnv(
  manifestEnv: Environment,
  sandboxEnv: Environment,
  { hasPrivateNetwork }: Capabilities,
): Environment {
  if (hasPrivateNetwork) return { ...sandboxEnv, ...manifestEnv };
  // The container can be reached only on the loopback ports that it was given.
  const { HOME: _home, HOSTNAME: _hostname, ...ports } = sandboxEnv;
  return { ...sandboxEnv, ...manifestEnv, ...ports };
}

const keep = (env: Environment, wanted: (name: string) => boolean): Environment =>
  Object.fromEntries(Object.entries(env).filter(([name]) => wanted(name)));

export const forBundle = (env: Environment): Environment => keep(env, (name) => READ_BY_BUNDLES.test(name));

export const withoutLoaders = (env: Environment): Environment => keep(env, (name) => !LOADS_CODE.test(name));

/** Expands `$NAME`, `${NAME}` and `$(NAME)`. An unknown name is left as it is, for a shell to expand. */
export const expand = (text: string, env: Environment): string =>
  text.replace(/\$(?:\w+|\{\w+\}|\(\w+\))/g, (reference) => {
    const name = reference.replace(/\W/g, "");
    return Object.hasOwn(env, name) ? (env[name] ?? reference) : reference;
  });

export const expandAll = (texts: Environment, env: Environment): Environment =>
  Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, expand(text, env)]));

/** The variables that tell a mapped program where to listen: `PORT`, and `PORT_80` for container port 80. */
export function portVariables(containerPorts: readonly number[], env: Environment): Environment {
  const loopback = parseLoopbackPorts(env.KUBEDRILL_PORTS ?? "");
  const each = containerPorts.map((port) => [`PORT_${port}`, `${loopback.get(port) ?? port}`] as const);
  return { ...Object.fromEntries(each), ...(env.PORT === undefined ? {} : { PORT: env.PORT }) };
}

/** The variables through which the stand-in finds the cluster file's `hostPorts` where there is no DNS. */
export const hostPortVariables = (ports: readonly number[] = []): Environment =>
  Object.fromEntries(ports.map((port) => [loopbackVariableOf(HOST_NAME, port), String(port)]));

import { baseNameOf, type ImageName } from "./image-name.ts";

/** A built-in image that runs the manifest's command with the host's shell and tools. */
export interface ShellImage {
  readonly type: "shell";
  /** The shell that runs when the manifest gives no command. */
  readonly shell: "sh" | "bash";
  /** Whether busybox's tools come before the host's on PATH, because the manifest was written for their options. */
  readonly prefersBusybox: boolean;
}

/** A built-in image that runs one of the programs in `images/`. */
export interface BundledImage {
  readonly type: "bundled";
  readonly bundle: string;
  /** The names under which a manifest's `command` may call it. */
  readonly entrypoints: readonly string[];
  /** Whether the real image has a shell and tools beside its program. */
  readonly hasShell: boolean;
  /** The ports that the program listens on with these arguments. */
  readonly ports: (args: readonly string[]) => readonly number[];
}

export type BuiltIn = ShellImage | BundledImage;

const shell = (name: ShellImage["shell"], prefersBusybox: boolean): ShellImage => ({
  type: "shell",
  shell: name,
  prefersBusybox,
});

function bundled(bundle: string, details: Partial<BundledImage> = {}): BundledImage {
  return { type: "bundled", bundle, entrypoints: [bundle], hasShell: false, ports: () => [], ...details };
}

/** Reads a port from a flag such as `--port 80`, `--port=80` or `-listen=:80`. The program itself reports a bad value. */
function portFlag(args: readonly string[], name: string, fallback: number): number[] {
  const values = args.flatMap((word, index) => {
    const [flag, attached] = word.replace(/^--?/, "-").split("=");
    return flag === `-${name}` ? [attached ?? args[index + 1] ?? ""] : [];
  });
  const port = Number(values.at(-1)?.split(":").at(-1) ?? fallback);
  return Number.isInteger(port) && port >= 1 && port <= 65_535 ? [port] : [];
}

function agnhostPorts([command, ...args]: readonly string[]): number[] {
  switch (command) {
    case "liveness":
      return [8080];
    case "netexec":
      return [...portFlag(args, "http-port", 8080), ...portFlag(args, "udp-port", 8081)];
    case "serve-hostname":
      return portFlag(args, "port", 9376);
    case "webhook":
      return portFlag(args, "port", 443);
    case "grpc-health-checking":
      return [...portFlag(args, "port", 5000), ...portFlag(args, "http-port", 8080)];
    default:
      return [];
  }
}

/** The built-in images, by the last part of the repository's name. */
const BUILT_INS: ReadonlyMap<string, BuiltIn> = new Map<string, BuiltIn>([
  ["busybox", shell("sh", true)],
  ["alpine", shell("sh", true)],
  ["debian", shell("bash", false)],
  ["ubuntu", shell("bash", false)],
  ["bash", shell("bash", true)],
  ["pause", bundled("pause")],
  ["agnhost", bundled("agnhost", { hasShell: true, ports: agnhostPorts })],
  [
    "hpa-example",
    bundled("hpa-example", { entrypoints: ["apache2-foreground"], hasShell: true, ports: () => [80] }),
  ],
  ["stress", bundled("stress", { hasShell: true })],
  ["http-echo", bundled("http-echo", { ports: (args) => portFlag(args, "listen", 5678) })],
]);

/** The built-in that runs in place of an image, from whichever registry the image is named. */
export const builtInFor = (name: ImageName): BuiltIn | undefined => BUILT_INS.get(baseNameOf(name));

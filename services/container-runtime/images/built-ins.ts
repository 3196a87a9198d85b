/** The manifest's command, on the host's shell and tools. */
export interface ShellImage {
  readonly type: "shell";
  /** What runs when the manifest gives no command. */
  readonly shell: "sh" | "bash";
  /** Where both have a tool, busybox's wins, since the manifest was written for its options. */
  readonly prefersBusybox: boolean;
}

/** A program of ours in `images/`. */
export interface BundledImage {
  readonly type: "bundled";
  readonly bundle: string;
  /** The names under which a manifest's `command` may call it. */
  readonly entrypoints: readonly string[];
  /** Whether the real image has a shell and tools beside its program. */
  readonly hasShell: boolean;
  /** The TCP ports that it listens on with these arguments. */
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

/** By the last part of the repository's name. */
export const BUILT_INS: ReadonlyMap<string, BuiltIn> = new Map<string, BuiltIn>([
  ["busybox", shell("sh", true)],
  ["alpine", shell("sh", true)],
  ["debian", shell("bash", false)],
  ["ubuntu", shell("bash", false)],
  ["bash", shell("bash", true)],
  ["pause", bundled("pause")],
]);

const NAMESPACE_FILES = { user: "user", mount: "mnt", net: "net", pid: "pid", uts: "uts", ipc: "ipc" };

/**
 * Returns the flags with which `nsenter` joins namespaces of the process that /proc lists as `pid`.
 * `--target` will not do: from util-linux 2.41 it first looks for that number in the caller's own PID
 * namespace, where it can belong to another process.
 */
export const nsenterFlags = (pid: number, kinds: readonly (keyof typeof NAMESPACE_FILES)[]): string[] =>
  kinds.map((kind) => `--${kind}=/proc/${pid}/ns/${NAMESPACE_FILES[kind]}`);

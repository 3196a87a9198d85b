import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";

export const PROJECT = fileURLToPath(new URL("../..", import.meta.url));
export const KUBEDRILL = `${PROJECT}bin/kubedrill`;

/** Runs a program to its end, and gives `{ code, stdout, stderr }` whatever the code. */
export function attempt(program, args, { input = "", env = {}, ...options } = {}) {
  return new Promise((resolve) => {
    const settings = { env: { ...process.env, ...env }, maxBuffer: 2 ** 28, timeout: 170_000, ...options };
    const child = execFile(program, args.map(String), settings, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}

/** Gives its output, and throws with its complaint if it fails. */
export async function run(program, args, options) {
  const { code, stdout, stderr } = await attempt(program, args, options);
  if (code !== 0) throw new Error(`${[program, ...args].join(" ")} ended with ${code}:\n${stderr}${stdout}`);
  return stdout;
}

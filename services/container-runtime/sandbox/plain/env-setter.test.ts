import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { ENV_SETTERS, findEnvSetter, withCarriedEnv } from "./env-setter.ts";

const VALUE = `a=b c\n'"$HOME \${V0} \\_ # é`;
// The gnu and posix setters run the host's `env`, so they are tested only where that is GNU's.
const names = (await findEnvSetter()) === ENV_SETTERS.gnu ? Object.keys(ENV_SETTERS) : ["perl"];

describe.each(names)("%s", (name) => {
  function run(argv, env = {}) {
    const line = withCarriedEnv(ENV_SETTERS[name], { argv, env });
    expect(line.argv.join(" ")).not.toContain("s3cret");
    return spawnSync(line.argv[0], line.argv.slice(1), { env: line.env, encoding: "utf8" });
  }

  test("gives the program exactly its variables and arguments, in the same process", () => {
    const env = { "log.level": VALUE, UID: "s3cret", EMPTY: "", V1: "mine", LC_ALL: "no_SUCH" };
    const args = ["-S", "-Sx y", "-u=1", "", VALUE];
    const script = "console.log(JSON.stringify([process.pid, process.env, process.argv.slice(1)]))";
    const { pid, stdout, stderr } = run([process.execPath, "-e", script, "--", ...args], env);
    expect([JSON.parse(stdout), stderr]).toEqual([[pid, env, args], ""]);
  });

  test("looks for the program on its own PATH, and ends with 127 if it is not there", () => {
    expect(run(["sh", "-c", "exit 3"], { PATH: "/bin" }).status).toBe(3);
    expect(run(["sh", "-c", "exit 3"], { PATH: "/nowhere" }).status).toBe(127);
  });
});

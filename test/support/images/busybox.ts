// Images that cost next to nothing to build: Debian's static busybox, and a few files.
import { readFileSync } from "node:fs";
import { provideTool } from "#toolbox/provide";
import { run } from "../programs.ts";
import type { TestImage } from "./archives.ts";
import type { TarEntry } from "./tar.ts";

const PASSWD = `root:x:0:0:root:/root:/bin/sh
app:x:1001:1002:app:/home/app:/bin/sh
nobody:x:65534:65534:nobody:/home:/bin/false
`;
const GROUP = "root:x:0:\napp:x:1002:\nextra:x:1003:app\nnobody:x:65534:\n";

/** A layer with busybox and its tools in /bin, and the user `app` (1001), whose groups are 1002 and 1003. */
export async function busyboxLayer(): Promise<TarEntry[]> {
  const busybox = await provideTool("busybox-static");
  const applets = (await run(busybox, ["--list"])).split("\n").filter((name) => name && name !== "busybox");
  return [
    ...["bin/", "etc/", "home/", "var/"].map((path) => ({ path })),
    { path: "root/", mode: 0o700 },
    { path: "tmp/", mode: 0o1777 },
    { path: "home/app/", uid: 1001, gid: 1002 },
    { path: "etc/passwd", content: PASSWD },
    { path: "etc/group", content: GROUP },
    { path: "bin/busybox", content: readFileSync(busybox), mode: 0o755 },
    ...applets.map((name): TarEntry => ({ path: `bin/${name}`, type: "symlink", target: "busybox" })),
  ];
}

/** An image like the official busybox. `config` adds to its configuration, and `layers` go on top. */
export const busyboxImage = async (
  name: string,
  config = {},
  ...layers: TarEntry[][]
): Promise<TestImage> => ({
  name,
  layers: [await busyboxLayer(), ...layers],
  config: { Cmd: ["sh"], Env: ["PATH=/usr/local/bin:/usr/bin:/bin"], ...config },
});

// The other tests use whichever way of delaying packets this kernel has. This one boots a kernel that has netem.
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { findProgram } from "#toolbox/programs";
import { runInVirtualMachine } from "../cgroups/virtual-machine.ts";
import { testFolder } from "../support/folders.ts";
import { PROJECT, run } from "../support/programs.ts";

const NFT = findProgram("nft");
const SCRIPT = "LD_LIBRARY_PATH=/opt/lib unshare -Urnm /opt/node /opt/guest.cjs /opt/nft";

const within = (least, most) => expect.toSatisfy((ms) => ms >= least && ms <= most);

test.runIf(process.getuid() === 0 && process.arch === "x64" && NFT)(
  "netem delays packets as asked",
  { timeout: 1_800_000 },
  async () => {
    const payload = join(testFolder(), "payload");
    mkdirSync(join(payload, "lib"), { recursive: true });
    copyFileSync(process.execPath, join(payload, "node"));
    copyFileSync(NFT, join(payload, "nft"));
    for (const [, library] of (await run("ldd", [NFT])).matchAll(/=> (\S+)/g))
      if (!/^libc\./.test(basename(library))) copyFileSync(library, join(payload, "lib", basename(library)));
    writeFileSync(join(payload, "script"), SCRIPT);
    await build({
      entryPoints: [join(PROJECT, "test/faults/netem-guest.ts")],
      outfile: join(payload, "guest.cjs"),
      bundle: true,
      platform: "node",
    });

    const output = await runInVirtualMachine(payload, { cpus: 1 });
    expect(JSON.parse(/RESULT (.*\})/.exec(output)?.[1] ?? "null"), output).toEqual({
      mechanism: "netem",
      delayed: within(200, 220),
      other: within(0, 20),
      counts: [{ ruleId: 1, peerIp: "10.244.1.2", targetIp: "10.244.1.3", packets: 10 }],
      overlapping: within(300, 330),
      fromNode: within(100, 110),
      jittered: within(50, 190),
      healed: within(0, 20),
      left: null,
    });
  },
);

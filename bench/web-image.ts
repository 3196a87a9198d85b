// The real image that the reference cluster has under WEB_IMAGE, for kubedrill's store: Debian's static busybox.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { pack, type Header } from "tar-stream";
import { HOST_ARCHITECTURE } from "#protocol/settings/node-traits";
import { provideTool } from "#toolbox/provide";
import { WEB_IMAGE } from "./measured-cluster.ts";

type Entry = readonly [header: Partial<Header> & { name: string }, content?: Buffer | string];

function tarOf(...entries: Entry[]): Promise<Buffer> {
  const tar = pack();
  for (const [header, content = ""] of entries) tar.entry(header, content);
  tar.finalize();
  return buffer(tar as AsyncIterable<Buffer>);
}

/** The image as `docker save` would write it. */
export async function webImageArchive(): Promise<Buffer> {
  const layer = await tarOf(
    [{ name: "bin/busybox", mode: 0o755 }, readFileSync(await provideTool("busybox-static"))],
    [{ name: "bin/sh", type: "symlink", linkname: "busybox" }],
    [{ name: "tmp", type: "directory", mode: 0o1777 }],
  );
  const rootfs = { type: "layers", diff_ids: [`sha256:${createHash("sha256").update(layer).digest("hex")}`] };
  const config = { os: "linux", architecture: HOST_ARCHITECTURE, config: { Env: ["PATH=/bin"] }, rootfs };
  const manifest = [{ Config: "config.json", Layers: ["layer.tar"], RepoTags: [WEB_IMAGE] }];
  return tarOf(
    [{ name: "layer.tar" }, layer],
    [{ name: "config.json" }, JSON.stringify(config)],
    [{ name: "manifest.json" }, JSON.stringify(manifest)],
  );
}

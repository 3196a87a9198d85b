import { chmodSync, lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { UserError } from "#base/errors";
import { removeTree } from "#host/remove-tree";
import { testFolder, writeFiles } from "../../../test/support/folders.ts";
import { digestOf } from "../../../test/support/images/archives.ts";
import { tarOf, zstdOf } from "../../../test/support/images/tar.ts";
import { RootWriter } from "./root-writer.ts";

const IS_ROOT = process.getuid() === 0;

/** The bytes in chunks of an awkward size. */
const chunked = (bytes, size = 777) =>
  Readable.from(
    Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    ),
  );

async function unpack(layers, options, folder = testFolder()) {
  const writer = new RootWriter(folder, options);
  for (const layer of layers) await writer.apply(chunked(tarOf(layer)));
  writer.finish();
  return folder;
}

/** Every path beneath a folder, with what `describe` says of it. It follows no link. */
function treeOf(folder, describe = contentOf, skip = undefined, prefix = "") {
  return Object.fromEntries(
    readdirSync(folder).flatMap((name) => {
      const [file, path] = [join(folder, name), prefix + name];
      if (file === skip) return [];
      const below = lstatSync(file).isDirectory() ? treeOf(file, describe, skip, `${path}/`) : {};
      return [[path, describe(file)], ...Object.entries(below)];
    }),
  );
}

function contentOf(file) {
  const stats = lstatSync(file);
  if (stats.isSymbolicLink()) return `-> ${readlinkSync(file)}`;
  return stats.isFile() ? readFileSync(file, "utf8") : stats.isFIFO() ? "fifo" : "/";
}

const file = (path, content = "x", more = {}) => ({ path, content, ...more });
const symlink = (path, target) => ({ path, type: "symlink", target });
const link = (path, target) => ({ path, type: "link", target });

describe("layers", () => {
  test.each([
    ["a later file replaces an earlier one", [[file("a", "1")], [file("./a", "2")]], { a: "2" }],
    ["folders merge", [[file("d/a")], [{ path: "d/" }, file("d/b")]], { d: "/", "d/a": "x", "d/b": "x" }],
    ["a file replaces a folder", [[file("d/a")], [file("d")]], { d: "x" }],
    [
      "a folder replaces a link",
      [[file("e/a"), symlink("d", "e")], [{ path: "d/" }]],
      { d: "/", e: "/", "e/a": "x" },
    ],
    [
      "a file replaces a link, not its target",
      [[file("a", "1"), symlink("b", "a")], [file("b", "2")]],
      { a: "1", b: "2" },
    ],
    ["a whiteout removes a tree", [[file("d/e/a"), file("b")], [file(".wh.d", "")]], { b: "x" }],
    [
      "a whiteout removes a link, not its target",
      [[file("e/a"), symlink("d", "e")], [file(".wh.d", "")]],
      { e: "/", "e/a": "x" },
    ],
    ["a whiteout spares its own layer", [[file("a", "1")], [file("a", "2"), file(".wh.a", "")]], { a: "2" }],
    ["a whiteout of nothing makes nothing", [[file("d/.wh.a", "")]], {}],
    [
      "an opaque folder hides only what is lower, wherever its mark comes",
      [
        [file("d/old"), file("d/e/old")],
        [file("d/e/new"), file("d/.wh..wh..opq", ""), file("d/last")],
      ],
      { d: "/", "d/e": "/", "d/e/new": "x", "d/last": "x" },
    ],
    [
      "a path follows an earlier layer's links, as lib to usr/lib",
      [[{ path: "usr/lib/" }, symlink("lib", "/usr/lib")], [file("lib/a")]],
      { lib: "-> /usr/lib", usr: "/", "usr/lib": "/", "usr/lib/a": "x" },
    ],
    ["a hard link reaches into an earlier layer", [[file("a", "1")], [link("b", "/a")]], { a: "1", b: "1" }],
    [
      "replacing one name of a file spares the other",
      [[file("a", "1"), link("b", "a")], [file("a", "2")]],
      { a: "2", b: "1" },
    ],
    [
      "a FIFO is made and a device is not",
      [
        [
          { path: "p", type: "fifo" },
          { path: "null", type: "device" },
        ],
      ],
      { p: "fifo" },
    ],
    ["a long name is kept", [[file("é".repeat(120))]], { ["é".repeat(120)]: "x" }],
    [
      "nothing climbs above the root",
      [[file("../../a"), symlink("up", "../.."), file("up/b")]],
      { a: "x", up: "-> ../..", b: "x" },
    ],
  ])("%s", async (_, layers, expected) => {
    expect(treeOf(await unpack(layers))).toEqual(expected);
  });

  test("modes and times are kept, also of a folder that a later layer only passes through", async () => {
    const first = [
      { path: "tmp/", mode: 0o1777, mtime: 1000 },
      file("su", "x", { mode: 0o4755, mtime: 2000 }),
    ];
    const folder = await unpack([first, [file("tmp/new/a")]]);
    const modeAndTime = (path) =>
      [(lstatSync(path).mode & 0o7777).toString(8), lstatSync(path).mtimeMs / 1000].join(" ");
    expect(treeOf(folder, modeAndTime)).toEqual({
      tmp: "1777 1000",
      su: "4755 2000",
      "tmp/new": "755 0",
      "tmp/new/a": "644 0",
    });
  });

  test.runIf(IS_ROOT)("owners are mapped, and setuid survives that", async () => {
    const layer = [
      file("d/su", "x", { mode: 0o4755, uid: 999, gid: 3_000_000 }),
      symlink("l", "/etc/passwd"),
    ];
    const folder = await unpack([layer], { ownerOf: (id) => id + 1 });
    const owners = (path) => `${lstatSync(path).uid}:${lstatSync(path).gid}`;
    expect(treeOf(folder, owners)).toEqual({ d: "1:1", "d/su": "1000:3000001", l: "1:1" });
    expect(lstatSync(join(folder, "d/su")).mode & 0o7777).toBe(0o4755);
  });

  test.each([
    ["no compression", (tar) => tar],
    [
      "gzip in two members",
      (tar) => Buffer.concat([gzipSync(tar.subarray(0, 700)), gzipSync(tar.subarray(700))]),
    ],
    ["zstd in several frames", zstdOf],
  ])("with %s, the digest is that of the tar file", async (_, compress) => {
    const [folder, content] = [testFolder(), "0123456789".repeat(30_000)];
    const tar = tarOf([file("a", content)]);
    expect(await new RootWriter(folder).apply(chunked(compress(tar)))).toBe(digestOf(tar));
    expect(treeOf(folder)).toEqual({ a: content });
  });

  test.each([
    [[link("b", "a")], '"b": it is a hard link to "a", which is no file of the image'],
    [[{ path: "d/" }, link("b", "d")], "which is no file of the image"],
    [[symlink("a", "b"), symlink("b", "a"), file("a/x")], "over 255 symbolic links"],
    [[file("a"), file("a/b")], '"a/b": /a is not a folder'],
    [[file("d/a"), file("d/.wh...", "")], '".." is not a file\'s name'],
    [[symlink(".", "/etc")], "the root must be a folder"],
    [[file("a", "x", { pax: { uid: "-1" } })], "its owner -1:0 is not valid"],
    [[file("n".repeat(300))], "ENAMETOOLONG: name too long"],
  ])("%j is refused", async (layer, message) => {
    await expect(unpack([layer])).rejects.toThrow(message);
  });

  test("the limits hold over all layers, and count the folders that a path implies", async () => {
    const limits = { bytes: 2 ** 30, entries: 4 };
    await unpack([[file("a/b/c")], [file("d")]], { limits });
    await expect(unpack([[file("a/b/c")], [file("d/e")]], { limits })).rejects.toThrow("limit of 4 files");
  });

  test("a small blob that decompresses to a huge one is stopped at the limit", async () => {
    const folder = testFolder();
    const blob = gzipSync(tarOf([file("zeros", Buffer.alloc(2 ** 24))]));
    const writer = new RootWriter(folder, { limits: { bytes: 2 ** 20, entries: 10 } });
    await expect(writer.apply(chunked(blob))).rejects.toThrow("more than the limit of 1 MiB");
    expect(lstatSync(join(folder, "zeros")).size).toBeLessThanOrEqual(2 ** 20);
  });
});

describe("whatever the layers hold", () => {
  const numRuns = process.env.KUBEDRILL_FULL_TESTS ? 4000 : 200;

  /** Layers over so few names that their entries collide. Every path that could escape leads into `base`. */
  function layersAimedAt(base) {
    const part = fc.constantFrom(
      "a",
      "a",
      "b",
      "secret",
      "outside",
      "..",
      ".",
      ".wh.a",
      ".wh.secret",
      ".wh..wh..opq",
    );
    const path = fc.array(part, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/"));
    const escape = fc.constantFrom(
      `${base}/outside`,
      `${base}/outside/secret`,
      "../../../outside",
      "../../../outside/secret",
      "..",
    );
    const target = fc.oneof({ arbitrary: escape, weight: 3 }, path);
    const attributes = { mode: fc.constantFrom(0o700, 0o777, 0o4711), uid: fc.nat(2), mtime: fc.constant(5) };
    const entry = fc.oneof(
      {
        arbitrary: fc.record({
          path: fc.oneof({ arbitrary: path, weight: 6 }, escape),
          content: fc.constant("new"),
          ...attributes,
        }),
        weight: 3,
      },
      { arbitrary: fc.record({ path, type: fc.constant("directory"), ...attributes }), weight: 2 },
      {
        arbitrary: fc.record({
          path: fc.oneof(fc.constantFrom("a", "b", "a/a"), path),
          type: fc.constant("symlink"),
          target,
          ...attributes,
        }),
        weight: 4,
      },
      fc.record({
        path,
        type: fc.constant("link"),
        target: fc.oneof(escape, fc.constantFrom("a", "a/secret", "b/secret")),
      }),
    );
    return fc.array(fc.array(entry, { minLength: 1, maxLength: 6 }), { minLength: 1, maxLength: 3 });
  }

  test("nothing outside the folder is made, changed, removed or linked to", async () => {
    // The root lies deep, so that even an unpacker that escaped would stay within the test's own folder.
    const top = testFolder();
    const base = join(top, "1/2/3/4/5/6/7/8/9");
    const root = join(base, "x/y/root");
    writeFiles(base, {
      "outside/secret": "old",
      "outside/a/secret": "old",
      "x/y/secret": "old",
      "x/y/a/b": "old",
    });
    const everythingOf = (path) => {
      const { mode, uid, gid, nlink, mtimeMs, ino } = lstatSync(path);
      return path === join(base, "x/y")
        ? [mode, uid]
        : [contentOf(path), mode, uid, gid, nlink, mtimeMs, ino];
    };
    const before = treeOf(top, everythingOf, root);
    let unpacked = 0;
    const staysInside = async (layers) => {
      mkdirSync(root);
      try {
        await unpack(layers, { ownerOf: IS_ROOT ? (id) => id + 1 : undefined }, root);
        unpacked++;
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
      } finally {
        expect(lstatSync(root).isDirectory()).toBe(true);
        chmodSync(root, 0o700);
        const after = treeOf(top, everythingOf, root);
        // A link into the root would show only until the root is removed.
        removeTree(root);
        expect(after).toEqual(before);
      }
    };
    await fc.assert(fc.asyncProperty(layersAimedAt(base), staysInside), { seed: 19, numRuns });
    // A refusal proves less than an image that was unpacked.
    expect(unpacked).toBeGreaterThan(numRuns / 5);
  }, 300_000);

  test("a damaged blob ends in an error or another digest, and never hangs", async () => {
    const tar = tarOf([file("d/a", "1".repeat(900)), symlink("l", "d"), file(`l/${"n".repeat(120)}`)]);
    const blobs = fc.constantFrom(tar, gzipSync(tar), zstdOf(tar));
    const isNoticed = async (blob, at, flip, isCut) => {
      const damaged = Buffer.from(isCut ? blob.subarray(0, at % blob.length) : blob);
      if (!isCut) damaged[at % blob.length] ^= flip;
      const folder = testFolder();
      const digest = await new RootWriter(folder).apply(chunked(damaged)).catch(() => undefined);
      // A gzip header has bytes that mean nothing.
      if (digest === digestOf(tar)) expect(readFileSync(join(folder, "d/a"), "utf8")).toBe("1".repeat(900));
    };
    const property = fc.asyncProperty(
      blobs,
      fc.nat(),
      fc.integer({ min: 1, max: 255 }),
      fc.boolean(),
      isNoticed,
    );
    await fc.assert(property, { seed: 19, numRuns: numRuns / 2 });
  }, 300_000);
});

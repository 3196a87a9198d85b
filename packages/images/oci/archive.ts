// Finds the images in an archive: an OCI layout, or the older format of `docker save`.
import { readFileSync } from "node:fs";
import { posix } from "node:path";
import { groupBy } from "#base/collections";
import { UserError } from "#base/errors";
import { referenceProblem } from "#kube/image-reference";
import { fullNameOf, parseImageName } from "../image-name.ts";
import {
  MAX_DOCUMENT_BYTES,
  OCI_CONFIG,
  OCI_MANIFEST,
  parseDockerArchive,
  parseLayoutIndex,
  type Descriptor,
} from "./documents.ts";
import { entryForHost, suitedEntries } from "./platform.ts";
import { readVerified, requireDigest, type ReadDocument } from "./read-image.ts";

const MAX_LINKS = 8;
/** The forms of path in which an archive states a file's digest. */
const DIGEST_IN_PATH = /^\/(?:blobs\/sha256\/([0-9a-f]{64})|(?:sha256:)?([0-9a-f]{64})(?:\.json)?)$/;

/** A file of an archive, which has been copied to a path of our own choosing. */
export interface ArchivedFile {
  readonly copy: string;
  readonly digest: string;
  readonly size: number;
}

export interface ArchivedImage {
  /** As `fullNameOf` gives it. Undefined if the archive does not name the image. */
  readonly name?: string;
  /** Reads the image's index or manifest. */
  readonly readTop: () => Promise<Buffer>;
}

const cleanPath = (path: string): string => posix.resolve("/", path);

function checkedName(name: string): string {
  const problem = referenceProblem(name);
  if (problem) throw new UserError(`it names an image ${JSON.stringify(name)}: ${problem}`);
  return fullNameOf(parseImageName(name));
}

/** The standard annotation often holds only a tag, which does not say what image this is. */
function nameIn({ annotations }: Descriptor): string | undefined {
  const standard = annotations?.["org.opencontainers.image.ref.name"] ?? "";
  return annotations?.["io.containerd.image.name"] ?? (/[/:]/.test(standard) ? standard : undefined);
}

/** An archive's files. Its paths are only keys here, and never reach the disk. */
export class Archive {
  private readonly byPath = new Map<string, ArchivedFile>();
  private readonly byDigest = new Map<string, ArchivedFile>();
  private readonly links = new Map<string, string>();

  addFile(path: string, file: ArchivedFile): void {
    const [, blob, configuration] = DIGEST_IN_PATH.exec(cleanPath(path)) ?? [];
    const stated = blob ?? configuration;
    if (stated) requireDigest(`its file ${path}`, `sha256:${stated}`, file.digest);
    this.byPath.set(cleanPath(path), file);
    this.byDigest.set(file.digest, file);
  }

  /** `docker save` writes a layer that occurs twice as a link. */
  addLink(path: string, target: string, isSymbolic: boolean): void {
    const from = cleanPath(path);
    this.links.set(from, posix.resolve(isSymbolic ? posix.dirname(from) : "/", target));
  }

  blob(digest: string): ArchivedFile {
    const file = this.byDigest.get(digest);
    if (!file) throw new UserError(`it lacks the blob ${digest}`);
    return file;
  }

  readonly readDocument: ReadDocument = ({ digest }) => Promise.resolve(contentOf(this.blob(digest)));

  /** Since version 25, `docker save` writes both formats. The layout has the digests that registries know. */
  images(): ArchivedImage[] {
    const [index, manifest] = [this.find("index.json"), this.find("manifest.json")];
    const inLayout = index ? this.layoutImages(parseLayoutIndex(contentOf(index)).manifests) : [];
    if (inLayout.length > 0) return inLayout;
    if (manifest) return this.dockerImages(contentOf(manifest));
    if (index) return [];
    throw new UserError(
      "it has neither manifest.json nor index.json; make it with `docker save`, not `docker export`",
    );
  }

  private layoutImages(entries: readonly Descriptor[]): ArchivedImage[] {
    const images = entries.filter(
      ({ platform, annotations }) =>
        platform?.os !== "unknown" && !annotations?.["io.containerd.manifest.subject"],
    );
    return [...groupBy(images, nameIn)].flatMap(([name, group]) => {
      const suited = name === undefined ? suitedEntries(group) : [];
      const distinct = [...groupBy(suited, ({ digest }) => digest).values()];
      return (distinct.length > 1 ? distinct : [group]).map((choices) => ({
        name: name === undefined ? undefined : checkedName(name),
        readTop: () => readVerified(this.readDocument, entryForHost(choices), "manifest"),
      }));
    });
  }

  /** This format has no manifest of a registry's kind, so one is made up, as containerd does. */
  private dockerImages(listing: Buffer): ArchivedImage[] {
    const describe = (path: string, mediaType: string): Descriptor => {
      const file = this.find(path);
      if (!file) throw new UserError(`it lacks ${JSON.stringify(path)}, which its manifest.json lists`);
      return { mediaType, digest: file.digest, size: file.size };
    };
    return parseDockerArchive(listing).flatMap(({ Config, RepoTags, Layers }) => {
      const manifest = {
        schemaVersion: 2,
        mediaType: OCI_MANIFEST,
        config: describe(Config, OCI_CONFIG),
        layers: Layers.map((path) => describe(path, "application/vnd.oci.image.layer.v1.tar")),
      };
      const readTop = (): Promise<Buffer> => Promise.resolve(Buffer.from(JSON.stringify(manifest)));
      return RepoTags.length > 0
        ? RepoTags.map((tag) => ({ name: checkedName(tag), readTop }))
        : [{ readTop }];
    });
  }

  private find(path: string): ArchivedFile | undefined {
    let current = cleanPath(path);
    for (let links = 0; links < MAX_LINKS; links++) current = this.links.get(current) ?? current;
    return this.byPath.get(current);
  }
}

function contentOf({ copy, size }: ArchivedFile): Buffer {
  if (size > MAX_DOCUMENT_BYTES)
    throw new UserError(`one of its documents is over the limit of ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB`);
  return readFileSync(copy);
}

import { existsSync, mkdirSync, mkdtempSync, readdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { newToken } from "#base/tokens";
import { diskIsFull, isOutOfRoom } from "#host/disk-space";
import { isSocketEndpoint, type RpcEndpoint } from "#protocol/names/endpoint";
import type { LocalEndpoints } from "../components/component-runner.ts";

/** A socket's path may have 104 bytes on macOS and 108 on Linux. The rest is for the socket's own name. */
const MAX_FOLDER_BYTES = 80;
/** `$TMPDIR` can be too long as well. */
const LINKS_HOME = "/tmp";
const LINK_FOLDER_PREFIX = "kubedrill-socket-";
const LINK_NAME = "s";

/** Removes the links that killed supervisors left: those to this folder, and those whose folder is gone. */
function removeStaleLinks(folder: string): void {
  for (const name of readdirSync(LINKS_HOME).filter((each) => each.startsWith(LINK_FOLDER_PREFIX))) {
    try {
      const target = readlinkSync(join(LINKS_HOME, name, LINK_NAME));
      if (target === folder || !existsSync(target)) rmSync(join(LINKS_HOME, name), { recursive: true });
    } catch {
      // The link is another user's, or its supervisor is making or removing it.
    }
  }
}

/**
 * Allocates Unix sockets in a private part of the cluster's state folder, which no container can see.
 * If that folder's path is too long for a socket, they are reached through a symbolic link in /tmp.
 */
export class SocketEndpoints implements LocalEndpoints {
  /** The folder's path, or the link's. Undefined until the folder has been made. */
  private shortPath: string | undefined;
  private linkFolder: string | undefined;
  private count = 0;

  constructor(private readonly folder: string) {}

  allocate(): RpcEndpoint {
    this.shortPath ??= this.createFolder();
    this.count++;
    // With the process id, a supervisor that has lost its folder cannot remove its successor's sockets.
    return { path: join(this.shortPath, `${process.pid}-${this.count}`), token: newToken() };
  }

  release(endpoint: RpcEndpoint): void {
    if (!isSocketEndpoint(endpoint)) return;
    try {
      rmSync(endpoint.path, { force: true });
    } catch {
      // The file goes with the folder when the cluster stops.
    }
  }

  /** Removes the link, if there is one. The folder itself is removed with the rest of the cluster's state. */
  close(): void {
    if (this.linkFolder) rmSync(this.linkFolder, { recursive: true, force: true });
  }

  private createFolder(): string {
    try {
      // A supervisor that was killed has left its sockets behind.
      rmSync(this.folder, { recursive: true, force: true });
      mkdirSync(this.folder, { mode: 0o700 });
    } catch (error) {
      throw isOutOfRoom(error) ? diskIsFull(this.folder) : error;
    }
    if (Buffer.byteLength(this.folder) <= MAX_FOLDER_BYTES) return this.folder;
    removeStaleLinks(this.folder);
    this.linkFolder = mkdtempSync(join(LINKS_HOME, LINK_FOLDER_PREFIX));
    const link = join(this.linkFolder, LINK_NAME);
    symlinkSync(this.folder, link);
    return link;
  }
}

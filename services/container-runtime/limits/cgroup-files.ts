import { closeSync, constants, ftruncateSync, openSync, writeSync } from "node:fs";
import type { ResourcesInit } from "#proto/node";
import { NO_USAGE, type CgroupFormat, type CgroupTexts, type CgroupUsage } from "./cgroup-texts.ts";

type SampledUsage = Omit<CgroupUsage, "peakBytes">;

const SAMPLED_KEYS = Object.keys(NO_USAGE).filter((key) => key !== "peakBytes") as (keyof SampledUsage)[];

/**
 * The plain files that a container is shown in place of its cgroup's, so that the JVM, Go and Node size themselves by
 * its limits. Nothing reads them back: the limits are enforced by sampling.
 */
export class CgroupFiles {
  private readonly written = new Map<string, string>();
  private usage = NO_USAGE;

  /** Creates the files. `pathOf` gives the place of each, or undefined to leave it out. */
  constructor(
    private readonly format: CgroupFormat,
    private readonly pathOf: (name: string) => string | undefined,
    private resources: ResourcesInit,
  ) {
    this.setLimits(resources);
  }

  get names(): string[] {
    return [...this.written.keys()];
  }

  setLimits(resources: ResourcesInit): void {
    this.resources = resources;
    this.write({ ...this.format.limits(resources), ...this.format.usage(this.usage, resources) });
  }

  setUsage(now: SampledUsage): void {
    if (SAMPLED_KEYS.every((key) => now[key] === this.usage[key])) return;
    const usage = { ...now, peakBytes: Math.max(now.memoryBytes, this.usage.peakBytes) };
    this.usage = usage;
    try {
      this.write(this.format.usage(usage, this.resources));
    } catch {
      // The container has just ended, and its folder is being removed.
    }
  }

  /** Writes in place, because a file may be a mount point, and a program may keep it open. */
  private write(texts: CgroupTexts): void {
    for (const [name, value] of Object.entries(texts)) {
      const [text, before] = [`${value}\n`, this.written.get(name)];
      const path = text === before ? undefined : this.pathOf(name);
      if (path === undefined) continue;
      const fd = openSync(path, constants.O_WRONLY | (before === undefined ? constants.O_CREAT : 0), 0o644);
      try {
        // A reader between the two calls finds blank lines after a shorter text, and never the old one's digits.
        writeSync(fd, text.padEnd(before?.length ?? 0, "\n"));
        if (before && text.length < before.length) ftruncateSync(fd, text.length);
      } finally {
        closeSync(fd);
      }
      this.written.set(name, text);
    }
  }
}

// Asks real language runtimes, in containers with limits, how they have sized themselves.
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { condaForge } from "#toolbox/sources";
import { TestNode } from "../runtime/node.ts";
import { PROJECT, run } from "../support/programs.ts";

const MIB = 2 ** 20;
/** The first release of Go that reads its cgroup. */
const GO = "1.25";
const GO_SOURCE = 'package main\nimport "runtime"\nfunc main() { println(runtime.GOMAXPROCS(0)) }\n';

/** Gives the path of a static program that prints its GOMAXPROCS. It is built once. */
export async function goProgram() {
  const folder = join(PROJECT, ".cache", `go-${GO}`);
  const program = join(folder, "maxprocs");
  if (existsSync(program)) return program;
  mkdirSync(folder, { recursive: true });
  const scratch = mkdtempSync(join(folder, "build-"));
  const go = await condaForge(`go-nocgo=${GO}`, "go").fetch(scratch);
  writeFileSync(join(scratch, "go.mod"), `module maxprocs\ngo ${GO}\n`);
  writeFileSync(join(scratch, "main.go"), GO_SOURCE);
  const env = { CGO_ENABLED: "0", GOTOOLCHAIN: "local", GOPROXY: "off", GOCACHE: join(scratch, "cache") };
  await run(go, ["build", "-buildvcs=false", "-o", "built"], { cwd: scratch, env, timeout: 600_000 });
  renameSync(join(scratch, "built"), program);
  rmSync(scratch, { recursive: true });
  return program;
}

/** Starts an unprivileged node, and runs each runtime as a mapped program with 512Mi and 1 CPU. */
export async function sizesOfRuntimes({ go, pace, onProgress = () => {} }) {
  const images = [
    { match: "java", command: ["java", "-Xlog:gc+init", "-version"] },
    { match: "go", command: [go] },
    { match: "node", command: [process.execPath, "-p", "v8.getHeapStatistics().heap_size_limit / 2 ** 20"] },
  ];
  const node = await TestNode.start("namespaces", { unprivileged: true, cluster: () => ({ images }) });
  const resources = { cpuLimitMillis: 1000, memoryLimitBytes: 512 * MIB };
  async function outputOf(image, command = []) {
    onProgress(`running ${image}`);
    const container = await node.run(command, { image, resources });
    const { code, message } = await node.exitOf(container, pace);
    const output = await node.logs(container);
    if (code !== 0) throw new Error(`${image} ended with ${code}: ${message}${output}`);
    return output.trim();
  }
  try {
    const java = await outputOf("java");
    return {
      javaHeap: /Heap Max Capacity: (\w+)/.exec(java)?.[1],
      javaCpus: Number(/(\d+) available/.exec(java)?.[1]),
      goProcessors: Number(await outputOf("go")),
      nodeHeapMebibytes: Number(await outputOf("node")),
      files: await outputOf(
        "busybox",
        "cd /sys/fs/cgroup; cat memory.max cpu.max memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us 2>/dev/null | xargs",
      ),
    };
  } finally {
    await node.stop();
  }
}

/** What Kubernetes gives. The JVM takes a quarter of the memory, and Go never fewer than two processors. */
export const AS_IN_A_POD = { javaHeap: "128M", javaCpus: 1, goProcessors: 2, nodeHeapMebibytes: 259 };

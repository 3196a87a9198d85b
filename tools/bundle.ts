// Bundles each process into one file of dist/: a bundle starts faster than a tree of modules.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { leaveOutUnused } from "./left-out.ts";
import { licencesOf } from "./licences.ts";

const root = fileURLToPath(new URL("..", import.meta.url));

/** Every program, by the name of its bundle: `dist/NAME.cjs`. */
const PROGRAMS = {
  cli: "cli/main.ts",
  api: "sdk/main.ts",
  simulator: "simulator/driver/simulated-driver.ts",
  "tune-worker": "cli/tune-worker.ts",
  "warm-start": "packages/host/warm-start/main.ts",
  "image-worker": "packages/images/worker/main.ts",

  // The supervisor finds a component's bundle by the name of its group.
  supervisor: "services/supervisor/main.ts",
  relay: "services/supervisor/relay/main.ts",
  "relay-rpc": "services/supervisor/relay/rpc.ts",
  "delay-line": "services/supervisor/delay-line/main.ts",
  "etcd-store": "services/etcd-store/main.ts",
  "api-server": "services/api-server/main.ts",
  "api-server-cel": "services/api-server/cel/engine.ts",
  controllers: "services/controllers/main.ts",
  scheduler: "services/scheduler/main.ts",
  hpa: "services/hpa/main.ts",
  "hpa-trigger-sources": "services/hpa/keda/sources/read-remote.ts",
  "node-autoscaler": "services/node-autoscaler/main.ts",
  descheduler: "services/descheduler/main.ts",
  "node-agent": "services/node-agent/main.ts",
  "hollow-nodes": "services/node-agent/hollow/main.ts",
  "container-runtime": "services/container-runtime/main.ts",
  proxy: "services/proxy/main.ts",
  ingress: "services/ingress/main.ts",
  load: "services/load/main.ts",
  "grpc-messages": "packages/load/grpc/messages.ts",
  dashboard: "services/dashboard/main.ts",

  // The container runtime's helpers.
  "container-preflight": "services/container-runtime/preflight/main.ts",
  "pod-dialer": "services/container-runtime/pod-dialer/main.ts",
  terminal: "services/container-runtime/terminal/main.ts",

  // The stand-in and the built-in images.
  "images/agnhost": "images/agnhost/main.ts",
  "images/hpa-example": "images/hpa-example/main.ts",
  "images/http-echo": "images/http-echo/main.ts",
  "images/pause": "images/pause/main.ts",
  "images/stand-in": "images/stand-in/main.ts",
  "images/stress": "images/stress/main.ts",
};

const entryPointsOf = (paths: Record<string, string>): { in: string; out: string }[] =>
  Object.entries(paths).map(([name, path]) => ({ in: join(root, path), out: name }));

const processes = await build({
  entryPoints: entryPointsOf(PROGRAMS),
  outdir: join(root, "dist"),
  outExtension: { ".js": ".cjs" },
  bundle: true,
  platform: "node",
  target: "node20.19",
  // CommonJS spares each process the start-up of Node's module loader.
  format: "cjs",
  // A script that warm-start compiles has no loader for import().
  supported: { "dynamic-import": false },
  // V8 keeps a script's text in memory, in every process.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "external",
  external: ["lmdb"],
  plugins: [leaveOutUnused(join(root, "node_modules"))],
  absWorkingDir: root,
  metafile: true,
  logLevel: "warning",
});

/** A page's `main.tsx` becomes `dist/browser/NAME.js`, and the styles that it imports `NAME.css`. */
const PAGES = {
  report: "packages/report/browser/main.tsx",
  dashboard: "services/dashboard/browser/main.tsx",
};

const pages = await build({
  entryPoints: entryPointsOf(PAGES),
  outdir: join(root, "dist", "browser"),
  tsconfig: join(root, "tsconfig.browser.json"),
  bundle: true,
  target: "es2022",
  minify: true,
  absWorkingDir: root,
  metafile: true,
  logLevel: "warning",
});

/** The package from which the text of `kubectl explain` is generated. */
const DESCRIPTIONS_SOURCE = "node_modules/@kubernetes/client-node/package.json";

const inputs = [processes, pages].flatMap(({ metafile }) => Object.keys(metafile.inputs));
writeFileSync(
  join(root, "dist", "THIRD-PARTY-LICENSES.txt"),
  licencesOf(root, [...inputs, DESCRIPTIONS_SOURCE]),
);

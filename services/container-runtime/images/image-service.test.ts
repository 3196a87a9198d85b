import { describe, expect, test } from "vitest";
import { ContainerSpec, ExecPurpose, ImageRef, Sibling } from "#proto/node";
import { SETUP_VARIABLE } from "#protocol/messages/stand-in";
import { RpcCode } from "#transport/rpc";
import { ImageService } from "./image-service.ts";

const host = {
  node: "/n/node",
  nodeLibraries: [],
  path: "/user/bin",
  applets: () => ({ folder: "/applets", busybox: "/busybox" }),
  installationOf: (program) => ({ files: [`/installed/${program}`], searchFirst: [] }),
};

function imagesWith(cluster = {}, supervisor = {}) {
  const defaults = { images: [], unknownImages: "stand-in", isolation: "none", allowHostCommands: false };
  return new ImageService(
    { cluster: { ...defaults, ...cluster }, imagesDirectory: "/images" },
    { supervisor },
    host,
  );
}

const specOf = ({ env = {}, ...fields }) =>
  new ContainerSpec({ ...fields, env: Object.entries(env).map(([name, value]) => ({ name, value })) });

/** The service, with a container that has been assigned its image. */
async function assigned(fields, cluster, supervisor) {
  const [images, spec] = [imagesWith(cluster, supervisor), specOf(fields)];
  await images.assign(spec);
  return { images, spec, image: images.of(spec) };
}

async function programOf(fields, cluster, env = { PORT: "20001" }) {
  const { images, spec } = await assigned(fields, cluster);
  return images.programFor(spec, { pod: "shop/web-1", env });
}

async function execPlanOf(fields, request) {
  const { image, spec } = await assigned(fields);
  return image.planExec(spec, request);
}

async function extraPortsOf(fields, cluster) {
  const { images, spec } = await assigned(fields, cluster);
  return images.extraPorts(spec);
}

const pull = (name, cluster) => imagesWith(cluster).pull(new ImageRef({ name }));

const refusal = (code, text) => expect.objectContaining({ code, message: expect.stringContaining(text) });

describe("pulling", () => {
  test("says which images are stood in for, and keeps a pinned digest", async () => {
    expect(await pull("busybox@sha256:abc")).toEqual({ id: "sha256:abc", standIn: false, user: "" });
    expect(await pull("nginx")).toMatchObject({ id: (await pull("library/nginx:latest")).id, standIn: true });
    expect((await pull("nginx:2")).id).not.toBe((await pull("nginx")).id);
  });

  test("fails in containerd's words", async () => {
    const message =
      'rpc error: code = NotFound desc = failed to pull and unpack image "localhost:5000/missing:1": failed to resolve reference "localhost:5000/missing:1": localhost:5000/missing:1: not found';
    await expect(pull("localhost:5000/missing:1", { unknownImages: "fail" })).rejects.toThrow(
      refusal(RpcCode.NOT_FOUND, message),
    );
  });
});

describe.each(["stand-in", "fail"])("with unknownImages: %s", (unknownImages) => {
  const rules = [
    { match: "busybox:mapped", command: ["serve"] },
    { match: "pause:replaced", standIn: { listens: "81" } },
    { match: "*:gone", missing: true },
  ];
  const cluster = { images: rules, unknownImages };

  test.each([
    ["busybox:mapped", "own"],
    ["pause:replaced", "stand-in"],
    ["busybox", "built-in"],
    ["pause", "built-in"],
    ["kubedrill/app:gone", "stand-in"],
  ])("%s runs a program that is labelled %s", async (name, program) => {
    const { image, spec } = await assigned({ image: name }, cluster);
    expect(image.describe(spec).program).toBe(program);
  });

  test("a rule can make even a built-in missing", async () => {
    await expect(pull("busybox:gone", cluster)).rejects.toThrow(refusal(RpcCode.NOT_FOUND, "not found"));
  });
});

describe("the stand-in", () => {
  test("gets neither the manifest's command nor variables that steer Node", async () => {
    const env = { NODE_OPTIONS: "--require=/x", LD_PRELOAD: "/x", DB_PORT_5432_TCP_PORT: "20009" };
    const program = await programOf({ image: "nginx", command: ["touch"], args: ["/tmp/x"], env });
    expect(program.argv.at(-1)).toBe("/images/stand-in.cjs");
    expect(Object.keys(program.env).sort()).toEqual(["DB_PORT_5432_TCP_PORT", "KUBEDRILL_SETUP", "PORT"]);
    expect(program).toMatchObject({ fromManifest: false, hasControlChannel: true });
  });

  test("takes the container's settings over the rule's", async () => {
    const images = [{ match: "nginx", standIn: { latency: "1s", startup: "2s" } }];
    const { env } = await programOf({ image: "nginx", env: { KUBEDRILL_LATENCY: "5ms" } }, { images });
    expect(JSON.parse(env.KUBEDRILL_SETUP).profile).toEqual({ latency: 5, startup: 2000 });
  });

  test("is refused a bad setting", async () => {
    await expect(programOf({ image: "nginx", env: { KUBEDRILL_LEAK: "lots" } })).rejects.toThrow(
      refusal(RpcCode.FAILED_PRECONDITION, "KUBEDRILL_LEAK must be a quantity"),
    );
  });

  test("is asked in place of an exec probe", async () => {
    const request = { command: ["podcli", "check"], purpose: ExecPurpose.LIVENESS_PROBE };
    expect(await execPlanOf({ image: "nginx" }, request)).toEqual({
      type: "ask",
      probe: "liveness",
    });
  });

  test.each([
    [["/bin/sleep", "5"], 5000],
    [["sh", "-c", "nginx -s quit; sleep 0.5 && sleep 1m"], 60_500],
    [["sh", "-c", 'sleep "$DRAIN"'], 7000],
    [["sleep", "infinity"], 2 ** 31 - 1],
    [["sh", "-c", "nosleep 5; echo sleep"], 0],
  ])("a hook of %j takes %d ms", async (command, afterMs) => {
    const fields = { image: "nginx", env: { DRAIN: "7" } };
    const plan = await execPlanOf(fields, { command, purpose: ExecPurpose.HOOK });
    expect(plan).toMatchObject({ type: "answer", afterMs, exitCode: 0 });
  });
});

describe("a mapped image", () => {
  const rule = { match: "web", command: ["serve", "$PORT", "--at=${PORT}/$(MODE)", "$OTHER"] };
  const images = [{ ...rule, directory: "/src", mounts: ["/data"], env: { MODE: "local-$PORT" } }];

  test("runs the rule's command, with references filled in", async () => {
    const program = await programOf(
      { image: "web", args: ["-x"], env: { MODE: "real", PORT: "80" } },
      { images },
    );
    expect(program).toMatchObject({
      argv: ["serve", "20001", "--at=20001/local-20001", "$OTHER"],
      directory: "/src",
      hostPaths: ["/src", "/data", "/installed/serve"],
      fromManifest: false,
      notice: expect.stringContaining("command and args"),
    });
  });

  test("has no text of the manifest's put into its command", async () => {
    const script = [{ match: "web", command: ["sh", "-c", "serve $NAME $COPY"], env: { COPY: "$NAME" } }];
    const { argv, env } = await programOf({ image: "web", env: { NAME: "a; b" } }, { images: script });
    expect([argv[2], env.COPY]).toEqual(["serve $NAME $NAME", "a; b"]);
  });

  test.each([
    [{ KUBEDRILL_PORTS: "80:20001,9090:20002" }, "20002"],
    [{}, "9090"],
  ])("in a sandbox that provides %j, listens for port 9090 on %s", async (env, port) => {
    const cluster = { images: [{ match: "web", command: ["serve", "$PORT_9090"] }] };
    const fields = { image: "web", ports: [{ number: 80 }, { number: 9090 }] };
    expect((await programOf(fields, cluster, env)).argv).toEqual(["serve", port]);
  });

  test("keeps the manifest's PORT in a network of its own", async () => {
    const { env } = await programOf(
      { image: "web", env: { PORT: "80" } },
      { images, isolation: "namespaces" },
    );
    expect(env.PORT).toBe("80");
  });

  test.each([
    [{ args: ["-x"] }, ["serve", "-x"]],
    [{ command: ["work"], args: ["-x"] }, ["work", "-x"]],
  ])("can take the manifest's %j, which makes it the manifest's command", async (words, argv) => {
    const entrypoint = [{ match: "web", command: ["serve"], useManifestCommand: true }];
    expect(await programOf({ image: "web", ...words }, { images: entrypoint })).toMatchObject({
      argv,
      fromManifest: true,
    });
  });

  test("gets variables that load code only where the manifest may run commands", async () => {
    const fields = { image: "web", env: { NODE_OPTIONS: "--require=/x", COLOUR: "red" } };
    const bare = await programOf(fields, { images });
    expect(bare.env).not.toHaveProperty("NODE_OPTIONS");
    expect(bare).toMatchObject({ env: { COLOUR: "red" }, notice: expect.stringContaining("NODE_OPTIONS") });
    expect((await programOf(fields, { images, allowHostCommands: true })).env).toHaveProperty("NODE_OPTIONS");
    expect((await programOf(fields, { images, isolation: "namespaces" })).env).toHaveProperty("NODE_OPTIONS");
  });
});

describe("built-ins", () => {
  test.each([
    [{ image: "busybox", args: ["sh", "-c", "id"] }, ["sh", "-c", "id"], true],
    [{ image: "bash:5", args: ["-c", "id"] }, ["bash", "-c", "id"], true],
    [{ image: "agnhost", command: ["sh", "-c", "id"] }, ["sh", "-c", "id"], true],
    [{ image: "ubuntu" }, ["/bin/sh", "-c", ":"], false],
    [{ image: "agnhost", command: ["/agnhost", "netexec"] }, ["/images/agnhost.cjs", "netexec"], false],
    [{ image: "vish/stress", args: ["-cpus", "2"] }, ["/images/stress.cjs", "-cpus", "2"], false],
  ])("%j runs %j", async (fields, words, fromManifest) => {
    const program = await programOf(fields);
    expect(program.argv.slice(-words.length)).toEqual(words);
    expect(program.fromManifest).toBe(fromManifest);
  });

  test("busybox's tools come first only where the image has them", async () => {
    expect((await programOf({ image: "alpine", args: ["ls"] })).env.PATH).toMatch(/^\/applets:/);
    expect((await programOf({ image: "debian", args: ["ls"] })).env.PATH).toMatch(/:\/applets$/);
  });

  test("one with no shell runs nothing else", async () => {
    await expect(programOf({ image: "pause", command: ["sh"] })).rejects.toThrow(
      refusal(RpcCode.FAILED_PRECONDITION, 'has no "sh"'),
    );
    const plan = await execPlanOf({ image: "pause" }, { command: ["true"] });
    expect(plan).toEqual({ type: "missing" });
  });
});

test.each([
  [{ image: "nginx" }, [80, 8080]],
  [{ image: "nginx", ports: [{ number: 81 }] }, []],
  [{ image: "nginx", runsToCompletion: true }, []],
  [{ image: "agnhost", args: ["netexec", "--http-port=90", "--udp-port", "-1"] }, [90]],
  [{ image: "agnhost", args: ["grpc-health-checking"], ports: [{ number: 5000 }] }, [8080]],
  [{ image: "nginx", ports: [{ number: 81 }], probedPorts: [82] }, []],
  [{ image: "nginx", ports: [{ number: 81 }], env: { KUBEDRILL_LISTENS: "81,82" } }, [82]],
  [{ image: "busybox", ports: [{ number: 81 }], probedPorts: [81, 82] }, [82]],
  [{ image: "http-echo", args: ["-listen", ":81"] }, [81]],
])("%j also listens on %j", async (fields, ports) => {
  expect(await extraPortsOf(fields)).toEqual(ports);
});

describe("probed ports", () => {
  const images = [
    { match: "known", standIn: { listens: "8080" } },
    { match: "own", command: ["serve", "$PORT_82"] },
  ];
  const ports = [{ number: 81 }];

  test.each([
    [{ ports, probedPorts: [82] }, [81]],
    [{ probedPorts: [82, 80] }, [80, 8080, 82]],
    [{ probedPorts: [82], runsToCompletion: true }, [82]],
    [{ image: "known", ports, probedPorts: [82] }, [8080]],
    [{ image: "known", env: { KUBEDRILL_LISTENS: "" } }, []],
    [{ probedPorts: [81], siblings: [{ image: "nginx", ports }] }, [80, 8080]],
    [{ siblings: [{ image: "known" }, { image: "nginx", listens: "80" }] }, []],
    [{ siblings: [{ image: "nginx", ports, probedPorts: [80] }] }, [80, 8080]],
    [{ siblings: [{ image: "nginx", probedPorts: [80] }] }, [8080]],
    [{ siblings: [{ image: "own", ports, probedPorts: [80] }] }, [8080]],
  ])("a stand-in with %j opens %j", async (fields, expected) => {
    const siblings = fields.siblings?.map((each) => new Sibling(each));
    const setup = JSON.parse(
      (await programOf({ image: "nginx", ...fields, siblings }, { images })).env[SETUP_VARIABLE],
    );
    expect(setup.ports.map(({ number }) => number)).toEqual(expected);
  });

  test("the user's own program is told where to listen for one that is not declared", async () => {
    const fields = { image: "own", ports, probedPorts: [82] };
    expect(await extraPortsOf(fields, { images })).toEqual([82]);
    expect((await programOf(fields, { images })).argv).toEqual(["serve", "82"]);
  });
});

describe("a real image", () => {
  const digest = `sha256:${"a".repeat(64)}`;
  const defaults = {
    user: "",
    env: [],
    entrypoint: [],
    cmd: ["serve"],
    workingDir: "",
    stopSignal: "",
    volumes: [],
  };

  async function realProgramOf(config, fields = {}) {
    const image = { name: "docker.io/shop/web:1", digest, config: { ...defaults, ...config } };
    const supervisor = { provideImage: async () => ({ image, folder: "/root" }) };
    const { images, spec } = await assigned(
      { image: "shop/web:1", ...fields },
      { unknownImages: "pull" },
      supervisor,
    );
    return images.programFor(spec, {
      pod: "shop/web-1",
      env: { HOSTNAME: "web-1", PORT: "80", HOME: "/tmp" },
    });
  }

  test.each([
    [["entry"], ["cmd"], {}, ["entry", "cmd"]],
    [["entry"], ["cmd"], { args: ["arg"] }, ["entry", "arg"]],
    [["entry"], ["cmd"], { command: ["own"] }, ["own"]],
    [["entry"], ["cmd"], { command: ["own"], args: ["arg"] }, ["own", "arg"]],
    [[], ["cmd"], { args: ["arg"] }, ["arg"]],
    [[""], ["cmd"], {}, ["cmd"]],
  ])(
    "with the entrypoint %j and the command %j, given %j, runs %j",
    async (entrypoint, cmd, fields, argv) => {
      expect((await realProgramOf({ entrypoint, cmd }, fields)).argv).toEqual(argv);
    },
  );

  test("is refused if nothing names a command", async () => {
    await expect(realProgramOf({ cmd: [] })).rejects.toThrow(
      refusal(RpcCode.FAILED_PRECONDITION, "no command specified"),
    );
  });

  test("has the manifest's variables over its own, and none of kubedrill's", async () => {
    const { env } = await realProgramOf(
      { env: ["A=image", "B=x=y", "NO_VALUE"] },
      { env: { A: "manifest" } },
    );
    expect(env).toEqual({
      A: "manifest",
      B: "x=y",
      HOSTNAME: "web-1",
      PATH: expect.stringContaining("/usr/bin"),
    });
  });

  test.each([
    ["", 15],
    ["SIGQUIT", 3],
    ["int", 2],
    ["28", 28],
    ["SIGRTMIN+3", 37],
    ["SIGRTMAX+1", 15],
    ["constructor", 15],
  ])("with the stop signal %j is stopped by signal %d", async (stopSignal, number) => {
    expect((await realProgramOf({ stopSignal })).image.stopSignal).toBe(number);
  });
});

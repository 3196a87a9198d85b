// How an image's configuration and layers combine with a manifest. Both clusters are given the same images.
import { readFileSync } from "node:fs";
import { provideTool } from "#toolbox/provide";
import { busyboxImage } from "../../support/images/busybox.ts";
import { envOf, isFinished } from "../../support/objects.ts";
import { group } from "../harness/run-scenario.ts";
import { pod } from "./objects.ts";

const nameOf = (image) => `example.com/parity/${image}:1`;
const WAIT_FOR_SIGNAL = "trap 'exit 15' TERM; trap 'exit 3' QUIT; touch /tmp/up; sleep 600 & wait";

const LOWER = [
  ...["data/removed", "data/kept", "data/hidden/old", "data/replaced/old"].map((path) => ({
    path,
    content: "old",
  })),
  { path: "data/shared/", mode: 0o1777 },
  { path: "data/private", content: "old", mode: 0o4750, uid: 1001, gid: 1003 },
  { path: "data/link", type: "symlink", target: "/data/shared" },
];
const UPPER = [
  { path: "data/" },
  { path: "data/.wh.removed" },
  { path: "data/hidden/" },
  { path: "data/hidden/.wh..wh..opq" },
  { path: "data/hidden/new", content: "new" },
  { path: "data/replaced", content: "new" },
  { path: "data/twin", content: "new" },
  { path: "data/twin2", type: "link", target: "data/twin" },
];

async function images() {
  const program = { path: "sleep", content: readFileSync(await provideTool("busybox-static")), mode: 0o755 };
  const programs = [
    program,
    ...["true", "echo"].map((path) => ({ path, type: "link", target: "sleep", mode: 0o755 })),
  ];
  return Promise.all([
    busyboxImage(nameOf("entrypoint"), { Entrypoint: ["echo", "entrypoint"], Cmd: ["cmd"] }),
    busyboxImage(nameOf("no-command"), { Cmd: null }),
    busyboxImage(nameOf("settings"), {
      Env: ["PATH=/bin", "KEPT=image", "REPLACED=image"],
      WorkingDir: "/not/there",
      User: "app",
      StopSignal: "SIGQUIT",
    }),
    busyboxImage(nameOf("bare"), { Env: null }),
    busyboxImage(nameOf("layers"), { Volumes: { "/data": {} } }, LOWER, UPPER),
    {
      name: nameOf("no-shell"),
      layers: [programs],
      config: { Entrypoint: ["/sleep"], Cmd: ["600"], User: "65532" },
    },
  ]);
}

const app = (s) => s.get("pods", "app");
const status = (s) => app(s)?.status.containerStatuses?.[0];
const script = (text, more) => ({ command: ["sh", "-c", text], ...more });

const start = (s, image, container, spec) =>
  s.create(
    pod("app", {
      containers: [{ name: "app", image: nameOf(image), imagePullPolicy: "Never", ...container }],
      restartPolicy: "Never",
      terminationGracePeriodSeconds: 1,
      enableServiceLinks: false,
      ...spec,
    }),
  );

const readLog = (s) => s.read("pods", "app/log", ({ message }) => message);
const eventWith = (s, reason) => [...s.observer.events.values()].find((event) => event.reason === reason);

const prints = (image, container, spec) => async (s) => {
  await start(s, image, container, spec);
  await s.until(() => app(s) && isFinished(app(s)));
  const { reason, exitCode } = status(s).state.terminated;
  s.addStep(`it ends as ${reason}, with ${exitCode}`);
  await readLog(s);
};

export default group(
  { follow: ["pods"], trace: [], runsPods: true, images },
  {
    "the entrypoint runs with the image's command": prints("entrypoint"),
    "args replace the image's command": prints("entrypoint", { args: ["args"] }),
    "command replaces the entrypoint and the image's command": prints("entrypoint", {
      command: ["echo", "command"],
    }),
    "command and args replace both": prints("entrypoint", { command: ["echo", "command"], args: ["args"] }),
    "the manifest's variables win, and only they are expanded": prints("settings", {
      command: ["sh", "-c", 'echo "$KEPT $REPLACED $ADDED $PORT." "$@"', "-", "$(KEPT)", "$(REPLACED)"],
      env: envOf({ REPLACED: "manifest", ADDED: "$(KEPT)" }),
    }),
    "an image with no variables gets a PATH, a HOME and a HOSTNAME": prints(
      "bare",
      script('echo "$PATH $HOME $HOSTNAME"; pwd'),
    ),
    "the image's working directory is made": prints("settings", script("pwd; stat -c '%a %u' .")),
    "the manifest's working directory wins": prints("settings", script("pwd", { workingDir: "/tmp" })),
    "the image's user has its groups and home": prints(
      "settings",
      script('id; echo "$HOME"; touch ~/a /etc/a 2>&1'),
    ),
    "layers replace, hide and link files": prints(
      "layers",
      script("cd /data; find . | sort | xargs stat -c '%N %F %a %u:%g'; stat -c %h twin"),
    ),
    "a VOLUME is writable in a read-only root": prints(
      "layers",
      script("echo new >>/data/kept; cat /data/kept; touch /tmp/a 2>&1", {
        securityContext: { readOnlyRootFilesystem: true },
      }),
    ),
    "an image with no shell runs": prints("no-shell", { command: ["/echo", "no shell"] }),
    "an image with no shell cannot run a script": async (s) => {
      await start(s, "no-shell", script("true"));
      await s.until(() => status(s)?.state.terminated);
      const { reason, exitCode, message } = status(s).state.terminated;
      s.addStep(`${reason} ${exitCode}: ${/exec: "sh": executable file not found in \$PATH/.exec(message)}`);
    },
    "an exec probe runs in an image with no shell": async (s) => {
      await start(s, "no-shell", {
        readinessProbe: { exec: { command: ["/true"] }, periodSeconds: 1, timeoutSeconds: 10 },
      });
      await s.untilReady(1);
    },
    "a container with no command cannot be created": async (s) => {
      await start(s, "no-command");
      await s.until(() => status(s)?.state.waiting?.message);
      const { reason, message } = status(s).state.waiting;
      s.addStep(`${reason}: ${message.split(": ").at(-1)}`);
    },
    "the image's stop signal is sent": async (s) => {
      const livenessProbe = {
        exec: { command: ["test", "!", "-e", "/tmp/up"] },
        periodSeconds: 2,
        timeoutSeconds: 10,
        failureThreshold: 1,
      };
      const container = script(WAIT_FOR_SIGNAL, { livenessProbe });
      await prints("settings", container, { terminationGracePeriodSeconds: 30 })(s);
    },
    "a restart begins from the image again": async (s) => {
      const container = script(
        "cat /data/kept; ls /tmp; echo new >/data/kept; touch /tmp/a; test -e /once/done || { touch /once/done; exit 1; }",
        {
          volumeMounts: [{ name: "once", mountPath: "/once" }],
        },
      );
      await prints("layers", container, {
        restartPolicy: "OnFailure",
        volumes: [{ name: "once", emptyDir: {} }],
      })(s);
    },
    "a missing pull secret is only a warning": async (s) => {
      await prints("entrypoint", {}, { imagePullSecrets: [{ name: "first" }, { name: "second" }] })(s);
      await s.untilEvent("FailedToRetrieveImagePullSecret");
      const { type, message } = eventWith(s, "FailedToRetrieveImagePullSecret");
      s.addStep(`${type}: ${message}`);
    },
    "with the policy Never, a loaded image is present, and its node lists it": async (s) => {
      await prints("entrypoint")(s);
      await s.untilEvent("Pulled");
      s.addStep(eventWith(s, "Pulled").message);
      const listed = async () => {
        const node = await s.client.sendOrThrow("GET", `/api/v1/nodes/${app(s).spec.nodeName}`);
        return node.status.images?.find(({ names }) => names.includes(nameOf("entrypoint")));
      };
      const { sizeBytes } = await s.until(listed);
      s.addStep(`the node lists it with ${Math.round(sizeBytes / 2 ** 20)} MiB`);
    },
  },
);

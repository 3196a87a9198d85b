// The stand-in: a program that runs in place of an image that the node does not have, and behaves as its profile says.
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import {
  CONTROL_FD_VARIABLE,
  SETUP_VARIABLE,
  type ControlReply,
  type ControlRequest,
  type StandInSetup,
  itemMsOf,
  plannedExitOf,
} from "#protocol/messages/stand-in";
import { log, onStopSignal, run } from "../shared/process.ts";
import { App } from "./app.ts";
import { serveControl } from "./control.ts";
import { bannerOf } from "./replies.ts";
import { Servers } from "./servers.ts";

const ENDED_BY_SIGTERM = 143;

let finishWork = (): void => {};
/** Resolves once the drill says that this worker of its queue holds no item. */
const workDone = new Promise<void>((resolve) => (finishWork = resolve));

function exit(why: string, code: number): never {
  log(`${why} with exit code ${code}`);
  process.exit(code);
}

/** Blocks the only thread, as a deadlock does. The kernel still accepts connections, and SIGTERM is not handled. */
function hang(): never {
  log("hanging");
  const parent = process.ppid;
  const lock = new Int32Array(new SharedArrayBuffer(4));
  // A blocked process cannot see its control channel close, so it polls its parent in order not to outlive the
  // cluster.
  while (process.ppid === parent) Atomics.wait(lock, 0, 0, 1000);
  process.exit(1);
}

async function stop({ profile, runsToCompletion }: StandInSetup, app: App, servers: Servers): Promise<void> {
  const { onSigterm = "drain", shutdownDelay = 0 } = profile;
  if (onSigterm === "ignore") return log("SIGTERM: ignoring it");
  servers.endKeepAlive();
  if (shutdownDelay > 0) {
    log(`SIGTERM: serving for ${shutdownDelay}ms more`);
    await sleep(shutdownDelay);
  }
  if (onSigterm === "exit") exit("SIGTERM: leaving at once", ENDED_BY_SIGTERM);
  const closed = servers.close();
  log(`SIGTERM: draining ${app.inFlight} requests`);
  await closed;
  await app.idle();
  if (profile.queue) await Promise.race([workDone, sleep(itemMsOf(profile))]);
  // The last reply is written later in this turn of the event loop.
  await nextTurn();
  // An interrupted Job has not succeeded.
  exit("stopping", runsToCompletion ? ENDED_BY_SIGTERM : 0);
}

async function handleControlRequest(
  request: ControlRequest,
  setup: StandInSetup,
  app: App,
): Promise<ControlReply> {
  if (request.type === "probe") {
    const failure = await app.probe([request.kind]);
    return { ok: failure === undefined, text: `${bannerOf(setup)}: ${failure ?? "ok"}` };
  }
  if (request.type === "work-done") {
    if (setup.runsToCompletion) setImmediate(() => exit("finishing", setup.profile.exitCode ?? 0));
    else finishWork();
    return { ok: true, text: request.type };
  }
  log(`injected: ${request.type}`);
  app.inject(request);
  return { ok: true, text: request.type };
}

run("kubedrill stand-in", async () => {
  const { [SETUP_VARIABLE]: setupText, [CONTROL_FD_VARIABLE]: controlFd } = process.env;
  const setup =
    setupText === undefined
      ? (await import("./in-pod.ts")).setupInPod(process.env)
      : (JSON.parse(setupText) as StandInSetup);
  const { hangAfter } = setup.profile;

  let stopping: Promise<void> | undefined;
  onStopSignal(() => {
    stopping ??= stop(setup, app, servers);
  });
  log(`${bannerOf(setup)}: the image's own program is not running${setup.advice}`);
  const app = new App(setup.profile);
  const servers = new Servers(setup, app);
  if (controlFd !== undefined)
    serveControl(Number(controlFd), (request) => handleControlRequest(request, setup, app));
  if (setup.probePort !== undefined) {
    const { serveProbes } = await import("./in-pod.ts");
    await serveProbes(setup.probePort, (kind) => handleControlRequest({ type: "probe", kind }, setup, app));
  }

  await app.start(() => servers.listen());
  const ports = setup.ports.map(({ number, protocol }) => `${number}/${protocol}`);
  if (ports.length > 0) log(`listening on ${ports.join(", ")}`);

  if (hangAfter !== undefined) setTimeout(hang, hangAfter);
  const plannedExit = plannedExitOf(setup);
  if (plannedExit) setTimeout(() => exit(plannedExit.verb, plannedExit.exitCode), plannedExit.afterMs);
});

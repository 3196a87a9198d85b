import { z } from "zod";
import { messageOf, UserError } from "#base/errors";
import { realMs } from "#base/time";
import { inject } from "#driver/inject";
import { ANY_PROCESS_INJECTIONS } from "#faults/injections";
import { OPTION_NAMES } from "#faults/options";
import { objectTargetOf } from "#faults/targets";
import { FAULT_VERBS, isFaultVerb, REMEDY_VERBS } from "#faults/verbs";
import { readRequest } from "#faults/written-request";
import { pods } from "#kube/resources";
import { MAX_DURATION_SECONDS, MAX_RATE_PER_SECOND } from "#load/limits";
import { ratePoints } from "#load/shape";
import { LOAD_TARGETS, type Action } from "./protocol.ts";
import type { Logger } from "pino";
import type { ClusterAccess } from "#driver/cluster-driver";

const name = z.string().regex(/^[a-z0-9][a-z0-9.-]{0,252}$/, "must be a Kubernetes name");
const rate = z.number().min(0).max(MAX_RATE_PER_SECOND);

const ACTION: z.ZodType<Action> = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("fault"),
    verb: z.enum([...FAULT_VERBS, ...REMEDY_VERBS]),
    target: z.string(),
    amount: z.string().optional(),
    options: z.partialRecord(z.enum(OPTION_NAMES), z.union([z.string(), z.boolean()])).optional(),
  }),
  z.object({ type: z.literal("delete"), namespace: name, name }),
  z.object({ type: z.literal("inject"), namespace: name, name, fault: z.enum(ANY_PROCESS_INJECTIONS) }),
  z.object({ type: z.literal("speed"), speed: z.number() }),
  z.object({
    type: z.literal("load"),
    namespace: name,
    kind: z.enum(Object.values(LOAD_TARGETS)).optional(),
    service: name,
    port: z.int().min(1).max(65_535).optional(),
    path: z.string().regex(/^\/[!-~]*$/, "must start with / and hold no spaces"),
    rate: rate.positive(),
    seconds: z.number().min(1).max(MAX_DURATION_SECONDS),
  }),
  z.object({ type: z.literal("steer"), id: z.string(), rate }),
]);

export function parseAction(input: unknown): Action {
  const { data, error } = ACTION.safeParse(input);
  if (data) return data;
  throw new UserError(
    error.issues.map(({ path, message }) => `${path.join(".") || "action"}: ${message}`).join("; "),
  );
}

/** Whether an action reads or writes objects, and so would wait for a frozen API server. */
function needsApi(action: Action): boolean {
  if (action.type !== "fault") return action.type === "delete" || action.type === "inject";
  const ends = [action.target, String(action.options?.from ?? "")];
  return isFaultVerb(action.verb) && ends.some((end) => objectTargetOf(end));
}

/** Performs the actions of the page's buttons, through the same calls as the command line. */
export class Actions {
  /** The number of loads that the page started and that still run. They would end with this process. */
  runningLoads = 0;

  constructor(
    private readonly cluster: ClusterAccess,
    private readonly log: Logger,
  ) {}

  /**
   * Rejects unless the processes that an action needs have answered before its deadline, on the monotonic clock. One
   * that is frozen would keep the request, and carry it out when it wakes.
   */
  async admit(action: Action, deadlineMs: number): Promise<void> {
    const { api, control, clock } = this.cluster;
    const leftMs = (): number => deadlineMs - clock.monotonicMs();
    const require = async (who: string, ask: (signal: AbortSignal) => Promise<unknown>): Promise<void> => {
      const answer = await clock.within(realMs(Math.max(0, leftMs())), ask).catch(() => false);
      if (!answer || leftMs() <= 0) throw new UserError(`Not done, as ${who} does not answer.`);
    };
    if (leftMs() <= 0) throw new UserError("Not done, as it reached the cluster too late.");
    await require("the cluster's supervisor", () => control.status());
    if (needsApi(action)) await require("the API server", (signal) => api.isReady(signal));
  }

  /** Resolves to a few words on the outcome. */
  async perform(action: Action): Promise<string> {
    const { api, control } = this.cluster;
    switch (action.type) {
      case "fault":
        return (await control.fault(readRequest(action))).length > 0 ? "done" : "nothing to change";
      case "delete":
        await api.delete(pods, action);
        await control.note("delete", `pod/${action.name} in ${action.namespace}`);
        return "done";
      case "inject":
        await inject(
          { namespace: action.namespace, target: `pod/${action.name}`, fault: { type: action.fault } },
          api,
          control,
        );
        return "done";
      case "speed":
        await control.setSpeed(action.speed);
        return "done";
      case "load":
        await this.startLoad(action);
        return "started";
      case "steer":
        await control.setLoadRate(action.id, action.rate);
        return "done";
    }
  }

  /** Starts a load, and resolves at its first report. The supervisor keeps its results. */
  private startLoad({
    namespace,
    kind = "svc",
    service,
    port,
    path,
    rate,
    seconds,
  }: Action & { type: "load" }): Promise<void> {
    const { control } = this.cluster;
    const plan = {
      namespace,
      ...(kind === "svc" ? { service } : { entry: `${kind}/${service}` }),
      port: String(port ?? ""),
      path,
      rates: ratePoints({ rate, durationMs: seconds * 1000 }),
    };
    return new Promise((resolve, reject) => {
      const run = async (): Promise<void> => {
        const reports = control.load(plan, new AbortController().signal);
        while (!(await reports.next()).done) resolve();
      };
      this.runningLoads++;
      run()
        .catch((error: Error) => {
          this.log.warn({ service, reason: messageOf(error) }, "a load failed");
          reject(error);
        })
        .finally(() => this.runningLoads--);
    });
  }
}

import { setMaxListeners } from "node:events";
import { configOf } from "#cluster-file/schema";
import type { ClusterAccess, ClusterDriver } from "#driver/cluster-driver";
import type { Drill } from "../drill.ts";
import type { Check, StepEntry } from "#record/record";
import { RunRecorder } from "#record/recorder/run-recorder";
import { Examiner } from "./examiner.ts";
import { Performer } from "./performer.ts";
import type { Stage } from "./stage.ts";

/** The parts that together take steps on one cluster. */
export interface Company {
  readonly stage: Stage;
  readonly recorder: RunRecorder;
  readonly examiner: Examiner;
  readonly performer: Performer;
}

export interface CompanyOptions {
  readonly driver: ClusterDriver;
  /** Interrupts the steps. */
  readonly signal: AbortSignal;
  readonly onStep?: (step: StepEntry) => void;
  readonly onCheck?: (check: Check) => void;
}

/** Every watch, load and wait of a run listens to its signal. */
export function runController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

export function assemble(
  { api, control, clock }: ClusterAccess,
  { names, cluster, redactor }: Pick<Drill, "names" | "cluster" | "redactor">,
  { driver, signal, onStep = () => {}, onCheck = () => {} }: CompanyOptions,
): Company {
  const recorder = new RunRecorder({ api, control, clock }, redactor);
  recorder.timeline.routingDelayMs = configOf("", cluster, "none").routingDelayMs;
  const stage = {
    api,
    control,
    clock,
    random: driver.random,
    signal,
    names,
    redactor,
    timeline: recorder.timeline,
  };
  const examiner = new Examiner(stage, recorder, onCheck);
  return { stage, recorder, examiner, performer: new Performer(stage, examiner, recorder, onStep) };
}

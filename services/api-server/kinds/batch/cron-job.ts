// Upstream: pkg/apis/batch/validation/validation.go and pkg/apis/batch/v1/defaults.go.
import { parseSchedule } from "#kube/cron-schedule";
import type { CronJob } from "#kube/types";
import { invalid } from "../../errors/field-errors.ts";
import { specChanged } from "../generation.ts";
import type { KindRules } from "../kind-rules.ts";
import { withTemplateDefaults } from "../pods/defaults.ts";
import { podSpecWarnings } from "../pods/warnings.ts";
import { count, flag, NONE, selectorText, since, table, templateColumns, text, wide } from "../printing.ts";
import {
  formatted,
  nonNegative,
  nonNegativeFields,
  oneOf,
  requiredFormat,
  type Errors,
} from "../validation/fields.ts";
import { tooManyCharacters } from "../validation/formats.ts";
import { hostnameWarnings, validateSpecOrStatus } from "../workloads/shared.ts";
import { checkJobSpec } from "./job-spec.ts";

/** The longest name, which leaves room in a label value for the suffix of the Jobs' names. */
const MAX_NAME_LENGTH = 52;
const JOB_PATH = "spec.jobTemplate.spec";

function scheduleProblems(text: string): string[] {
  const schedule = parseSchedule(text);
  return "problem" in schedule ? [schedule.problem] : [];
}

function timeZoneProblems(timeZone: string): string[] {
  if (timeZone === "") return ["timeZone must be nil or non-empty string"];
  try {
    new Intl.DateTimeFormat("en", { timeZone });
    return [];
  } catch {
    return [`unknown time zone ${timeZone}`];
  }
}

function* checkCronJob({ metadata, spec }: CronJob, old: CronJob | undefined): Errors {
  yield* requiredFormat("spec.schedule", spec.schedule, scheduleProblems);
  yield* nonNegative("spec.startingDeadlineSeconds", spec.startingDeadlineSeconds);
  yield* formatted("spec.timeZone", spec.timeZone, timeZoneProblems);
  yield* oneOf("spec.concurrencyPolicy", spec.concurrencyPolicy, ["Allow", "Forbid", "Replace"]);
  const job = spec.jobTemplate.spec ?? { template: {} };
  yield* checkJobSpec(JOB_PATH, job);
  if (job.selector) yield invalid(`${JOB_PATH}.selector`, job.selector, "`selector` will be auto-generated");
  yield* nonNegativeFields("spec", spec, ["successfulJobsHistoryLimit", "failedJobsHistoryLimit"]);
  if (!old && metadata.name?.length > MAX_NAME_LENGTH) {
    yield invalid("metadata.name", metadata.name, tooManyCharacters(MAX_NAME_LENGTH));
  }
}

export const cronJobRules: KindRules<CronJob> = {
  setDefaults({ spec }) {
    spec.concurrencyPolicy ||= "Allow";
    spec.suspend ??= false;
    spec.successfulJobsHistoryLimit ??= 3;
    spec.failedJobsHistoryLimit ??= 1;
    const { metadata = {}, spec: job } = spec.jobTemplate ?? {};
    spec.jobTemplate = { metadata, spec: { ...job, template: withTemplateDefaults(job?.template) } };
  },
  validate: validateSpecOrStatus(checkCronJob),
  warnings: (cronJob) => [
    ...hostnameWarnings(cronJob),
    ...podSpecWarnings(`${JOB_PATH}.template.spec`, cronJob.spec.jobTemplate.spec?.template.spec),
  ],
  changesGeneration: specChanged,
  columns: table<CronJob>(
    text("Schedule", ({ spec }) => spec.schedule),
    text("Timezone", ({ spec }) => spec.timeZone ?? NONE),
    flag("Suspend", ({ spec }) => (spec.suspend ? "True" : "False")),
    count("Active", ({ status }) => status.active?.length),
    text("Last Schedule", ({ status }, now) =>
      status.lastScheduleTime ? since(status.lastScheduleTime, now) : NONE,
    ),
    ...templateColumns<CronJob>(({ spec }) => spec.jobTemplate.spec?.template),
    wide("Selector", ({ spec }) => selectorText(spec.jobTemplate.spec?.selector)),
  ),
};

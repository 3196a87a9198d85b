// Relates a timeline's rules to its times and its pods.
import { targetOfPod } from "#faults/pod-targets";
import type { RuleRecord } from "#faults/rules";
import type { RecordedPod, Window } from "#record/record";

export const windowOfRule = ({ fromMs, toMs = Infinity }: RuleRecord): Window => ({ fromMs, toMs });

export const targetOfRecordedPod = ({ id, name }: RecordedPod): string =>
  targetOfPod({ namespace: id.split("/")[0] ?? "", name });

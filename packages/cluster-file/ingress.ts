// The cluster file's `ingress` key: the settings of the built-in Ingress controller.
import { z } from "zod";
import { between, scalar, within } from "#input/scalars";
import { parseGoDuration } from "#kube/go-duration";
import { DEFAULT_INGRESS_SETTINGS, MAX_ENDPOINT_DELAY_MS, MAX_TRIES } from "#protocol/settings/ingress";
import type { IngressSettings } from "#protocol/settings/ingress";

const timeout = scalar("a duration from 1ms to 1h", (text) => within(parseGoDuration(text), 1, 3_600_000));
const labels = z.record(z.string(), z.string());

export const ingressSettings = z.strictObject({
  endpointDelay: scalar("a duration up to 1m, such as 1s", (text) =>
    within(parseGoDuration(text), 0, MAX_ENDPOINT_DELAY_MS),
  ).optional(),
  tries: between(1, MAX_TRIES).int().optional(),
  connectTimeout: timeout.optional(),
  readTimeout: timeout.optional(),
  idleTimeout: timeout.optional(),
  runsAs: z
    .strictObject({
      namespace: z.string().min(1, "must be a namespace's name"),
      namespaceLabels: labels.optional(),
      podLabels: labels.optional(),
    })
    .optional(),
});

export const ingressSettingsOf = (written: z.output<typeof ingressSettings> = {}): IngressSettings => ({
  endpointDelayMs: written.endpointDelay ?? DEFAULT_INGRESS_SETTINGS.endpointDelayMs,
  tries: written.tries,
  connectTimeoutMs: written.connectTimeout ?? DEFAULT_INGRESS_SETTINGS.connectTimeoutMs,
  readTimeoutMs: written.readTimeout ?? DEFAULT_INGRESS_SETTINGS.readTimeoutMs,
  idleTimeoutMs: written.idleTimeout ?? DEFAULT_INGRESS_SETTINGS.idleTimeoutMs,
  runsAs: written.runsAs,
});

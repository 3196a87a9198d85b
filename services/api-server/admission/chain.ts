// Upstream: staging/src/k8s.io/apiserver/pkg/admission/chain.go and reinvocation.go.
import { andThen, forEachInOrder, type MaybePromise } from "../maybe-promise.ts";
import type { CommitCheck } from "../storage/writer.ts";
import type { AdmissionAttributes, AdmissionPlugin } from "./plugin.ts";

/** Runs admission plugins in order. A phase returns a promise only if one of its plugins does. */
export class AdmissionChain {
  private readonly mutating: readonly AdmissionPlugin[];
  private readonly validating: readonly AdmissionPlugin[];
  readonly commitChecks: readonly CommitCheck[];

  constructor(plugins: readonly AdmissionPlugin[]) {
    this.mutating = plugins.filter((plugin) => "mutate" in plugin);
    this.validating = plugins.filter((plugin) => "validate" in plugin);
    this.commitChecks = plugins.flatMap((plugin) => plugin.checkAtCommit ?? []);
  }

  /** Runs a second time if a webhook changes the object, so that the plugins also complete what it has added. */
  mutate(attributes: AdmissionAttributes): MaybePromise<void> {
    return andThen(this.mutateOnce(attributes), () => {
      if (attributes.reinvocation !== "wanted") return undefined;
      attributes.reinvocation = "running";
      return this.mutateOnce(attributes);
    });
  }

  private mutateOnce(attributes: AdmissionAttributes): MaybePromise<void> {
    return forEachInOrder(this.mutating, (plugin) =>
      plugin.handles(attributes) ? plugin.mutate?.(attributes) : undefined,
    );
  }

  validate(attributes: AdmissionAttributes): MaybePromise<void> {
    return forEachInOrder(this.validating, (plugin) =>
      plugin.handles(attributes) ? plugin.validate?.(attributes) : undefined,
    );
  }

  /** Runs both phases, for a request that has no validation of its own between them. */
  admit(attributes: AdmissionAttributes): MaybePromise<void> {
    return andThen(this.mutate(attributes), () => this.validate(attributes));
  }
}

// Advice for requests that a fault on traffic failed or slowed.
import { describeFault } from "#faults/request";
import { DNS_TARGET } from "#faults/targets";
import type { Advice } from "#record/record";
import type { StruckLink } from "../traffic-faults.ts";
import type { Workload } from "./workloads.ts";

/** There is none for a fault on the way to the pods themselves, which nothing in their manifests could avoid. */
export function linkAdvice({ target: of }: Workload, { rule, role }: StruckLink): Advice[] {
  if (role !== "call") return [];
  const evidence = [`"${describeFault(rule)}" struck the packets of its calls`];
  if (rule.target === DNS_TARGET) {
    const change =
      "Keep connections open or cache the answers, so that a request needs no look-up. A name that ends in a dot, or a lower ndots in dnsConfig, takes fewer queries.";
    return [{ of, because: "Its requests wait for DNS", evidence, change }];
  }
  const change =
    "Give those calls a time-out well below that of its own clients, limit how many can wait at once, and answer without them where it can.";
  return [{ of, because: "Its requests wait for calls over a faulty link", evidence, change }];
}

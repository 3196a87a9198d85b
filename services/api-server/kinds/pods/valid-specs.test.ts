import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { rememberingValidSpecs } from "./valid-specs.ts";
import { checkPodSpec } from "./validate-spec.ts";

const check = (spec) => [...checkPodSpec("spec", spec)];
const specOf = ({ volumes, mount, hostname }) => ({
  containers: [{ name: "app", image: "app", volumeMounts: [{ name: mount, mountPath: "/token" }] }],
  volumes: volumes.map((name) => ({ name, emptyDir: {} })),
  hostname,
});

test("replicas are checked once, although each has its own token volume", () => {
  const counted = vi.fn(check);
  const remembering = rememberingValidSpecs(counted);
  for (const name of ["kube-api-access-bcdfg", "kube-api-access-24567"])
    expect(remembering(specOf({ volumes: [name], mount: name }))).toEqual([]);
  expect(counted).toHaveBeenCalledOnce();
});

test("the errors are those of the check itself, whatever came before", () => {
  const name = fc.constantFrom(
    ...["bcdfg", "24567", "BCDFG", "bcdf-"].map((end) => `kube-api-access-${end}`),
    "\0",
  );
  const volumes = fc.array(name, { minLength: 1, maxLength: 2 });
  const remembering = rememberingValidSpecs(check);
  const property = fc.property(fc.record({ volumes, mount: name, hostname: name }), (parts) => {
    expect(remembering(specOf(parts))).toEqual(check(specOf(parts)));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

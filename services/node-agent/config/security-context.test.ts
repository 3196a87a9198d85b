import { expect, test } from "vitest";
import { checkRunAsNonRoot, idsOf, ownershipOf, securityContextOf } from "./security-context.ts";
import { forbiddenSysctl } from "./sysctls.ts";

function refusalOf(securityContext, imageUser) {
  const pod = {
    metadata: { name: "p", namespace: "n", uid: "u" },
    spec: { securityContext: { runAsNonRoot: true } },
  };
  try {
    return checkRunAsNonRoot(pod, { name: "c", securityContext }, imageUser);
  } catch (error) {
    return error.message.replace(' (pod: "p_n(u)", container: c)', "");
  }
}

const AS_ROOT = "container has runAsNonRoot and image will run as root";

test.each([
  [{}, "", AS_ROOT],
  [{}, "0:5", AS_ROOT],
  [
    {},
    "app:5",
    "container has runAsNonRoot and image has non-numeric user (app), cannot verify user is non-root",
  ],
  [{}, "65532:app", undefined],
  [{}, undefined, undefined],
  [{ runAsUser: 5 }, "root", undefined],
  [{ runAsUser: 0 }, "5", "container's runAsUser breaks non-root policy"],
  [{ runAsNonRoot: false }, "", undefined],
])("runAsNonRoot with %j and USER %j: %s", (context, imageUser, wanted) => {
  expect(refusalOf(context, imageUser)).toBe(wanted);
});

const mounting = (runAsUser, readOnly) => ({
  securityContext: { runAsUser },
  volumeMounts: [{ name: "data", readOnly }],
});
const SPEC = {
  securityContext: {
    runAsUser: 1,
    runAsGroup: 2,
    fsGroup: 3,
    supplementalGroups: [4],
    seccompProfile: { type: "Unconfined" },
  },
  initContainers: [mounting(0)],
  containers: [mounting(5, true), mounting(6)],
};

test("a container's settings override its pod's", () => {
  const securityContext = {
    runAsUser: 0,
    allowPrivilegeEscalation: false,
    seccompProfile: { type: "RuntimeDefault" },
  };
  expect(securityContextOf(SPEC, { securityContext })).toMatchObject({
    runAsUser: 0,
    runAsGroup: 2,
    noNewPrivileges: true,
    seccompProfile: "RuntimeDefault",
  });
  expect(idsOf(SPEC).sort()).toEqual([0, 2, 3, 4, 5, 6]);
});

test("a hostPath takes no fsGroup, and old files go to the container that writes them", () => {
  expect(ownershipOf(SPEC, { name: "data" }, false)).toMatchObject({
    fsGroup: 3,
    writerUid: 6,
    writerGid: 2,
  });
  expect(ownershipOf(SPEC, { name: "data" }, true).fsGroup).toBeUndefined();
});

test.each([
  ["net/ipv4/tcp_rmem", undefined],
  ["kernel.shm_rmid_forced", undefined],
  ["net.core.somaxconn", 'forbidden sysctl: "net.core.somaxconn" not allowlisted'],
  ["vm/max_map_count", 'forbidden sysctl: "vm.max_map_count" not allowlisted'],
])("the sysctl %s: %s", (name, wanted) => {
  expect(forbiddenSysctl({ securityContext: { sysctls: [{ name, value: "1" }] } })).toBe(wanted);
});

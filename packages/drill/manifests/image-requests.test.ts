import { expect, test } from "vitest";
import { imageRequestsFor } from "./image-requests.ts";

const secret = (name, namespace = "shop") => ({
  kind: "Secret",
  metadata: { name, namespace },
  type: "kubernetes.io/dockerconfigjson",
  stringData: {
    ".dockerconfigjson": JSON.stringify({ auths: { "a.io": { username: name, password: "p" } } }),
  },
});
const account = {
  kind: "ServiceAccount",
  metadata: { name: "web", namespace: "shop" },
  imagePullSecrets: [{ name: "of-account" }],
};

test.each([
  [{ imagePullSecrets: [{ name: "own" }], serviceAccountName: "web" }, ["own"]],
  [{ serviceAccountName: "web" }, ["of-account"]],
  [{ imagePullSecrets: [{ name: "elsewhere" }] }, []],
  [{ imagePullSecrets: "own" }, []],
  [{}, []],
])("a CronJob's pods with %j fetch their image as %j, and no other image", (fields, users) => {
  const template = { spec: { containers: [{ image: "a.io/web" }], ...fields } };
  const job = {
    kind: "CronJob",
    metadata: { name: "web", namespace: "shop" },
    spec: { jobTemplate: { spec: { template } } },
  };
  const objects = [job, account, secret("own"), secret("of-account"), secret("elsewhere", "other")];
  const requests = imageRequestsFor(["a.io/web", "a.io/db"], objects);
  expect(requests.map(({ passwords }) => passwords.map(({ username }) => username))).toEqual([users, []]);
});

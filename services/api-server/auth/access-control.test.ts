import { expect, test } from "vitest";
import { AccessControl } from "./access-control.ts";
import { defaultAuthenticators } from "./authenticators.ts";
import { privilegedGroups } from "./authorizers.ts";
import { ADMIN_USER } from "./user.ts";

const jane = { username: "jane", groups: [] };
const scaling = {
  verb: "update",
  group: "apps",
  resource: "deployments",
  subresource: "scale",
  namespace: "shop",
  name: "web",
};

test("the first authenticator that recognises the credentials names the user", async () => {
  const later = { authenticate: async ({ token }) => (token === "wrong" ? undefined : jane) };
  const access = new AccessControl([...defaultAuthenticators("secret"), later], []);
  const bearer = (token) => access.authenticate({ type: "bearer", token });
  expect([await bearer("secret"), await bearer("other")]).toEqual([ADMIN_USER, jane]);
  expect((await access.authenticate({ type: "component", name: "hpa" })).username).toBe(
    "system:kubedrill:hpa",
  );
  await expect(bearer("wrong")).rejects.toMatchObject({ code: 401 });
});

test.each([
  [ADMIN_USER, ["Deny"], 200],
  [jane, [], 403],
  [jane, ["NoOpinion", "Allow"], 200],
  [jane, ["Deny", "Allow"], 403],
])("%j, with further authorizers that say %j", async (user, decisions, want) => {
  const further = decisions.map((verdict) => ({ authorize: async () => ({ verdict }) }));
  const access = new AccessControl([], [privilegedGroups, ...further]);
  const code = await access.authorize({ user, ...scaling }).then(
    () => 200,
    (error) => error.code,
  );
  expect(code).toBe(want);
});

test("a denial says who could not do what", async () => {
  const access = new AccessControl([], [privilegedGroups]);
  await expect(access.authorize({ user: jane, ...scaling })).rejects.toThrow(
    'deployments.apps "web" is forbidden: User "jane" cannot update resource "deployments/scale" in API group "apps" in the namespace "shop"',
  );
  await expect(access.authorize({ user: jane, verb: "get", path: "/metrics" })).rejects.toThrow(
    'forbidden: User "jane" cannot get path "/metrics"',
  );
});

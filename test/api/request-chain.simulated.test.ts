// The steps of a write, with further plugins that wait as a webhook does.
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { outcomeOf } from "#base/deps.fixtures";
import { realSeconds } from "#base/time";
import { ApiError } from "#kube/api-error";
import { configMaps, leases, namespaces, pods, resourceQuotas, services } from "#kube/resources";
import { SimulatedCluster } from "../../simulator/cluster.ts";
import { KUBERNETES_API } from "../../simulator/endpoints.ts";

const named = (name, namespace = "default") => ({ namespace, name });
const slow = (name, namespace = "default") => ({ ...named(name, namespace), labels: { slow: "yes" } });

/** Starts the API server and its store. `extrasFor` gives the API server's further dependencies. */
async function startWith(extrasFor) {
  const cluster = await SimulatedCluster.start({
    without: ["controllers", "scheduler", "hpa", "node-agent", "container-runtime"],
    override: { "api-server": (start) => (deps, process) => start({ ...deps, ...extrasFor(deps) }, process) },
  });
  onTestFinished(() => cluster.stop());
  return { cluster, clock: cluster.clock, api: cluster.client.api };
}

async function overHttp(cluster, method, path, body, token = KUBERNETES_API.token) {
  const headers = { authorization: `Bearer ${token}` };
  const call = request({ method, path, headers, createConnection: () => cluster.http.connect() });
  const [response] = await once(call.end(body && JSON.stringify(body)), "response");
  return json(response);
}

describe.each(["mutate", "validate"])("while a plugin waits in %s", (phase) => {
  /** The plugin takes a second over each write that adds the label `slow`. */
  const startSlow = () =>
    startWith(({ clock }) => ({
      extraAdmissionPlugins: [
        {
          name: "Slow",
          handles: ({ object, oldObject }) =>
            object?.metadata.labels?.slow && !oldObject?.metadata.labels?.slow,
          [phase]: () => clock.sleep(realSeconds(1)),
        },
      ],
    }));

  /** Starts a write, and returns its outcome once it is waiting in the plugin. */
  async function waiting(clock, write) {
    const outcome = outcomeOf(write);
    await clock.advance(100);
    expect(outcome.state).toBe("pending");
    return outcome;
  }

  test("simultaneous creations cannot exceed a quota", async () => {
    const { clock, api } = await startSlow();
    await api.create(resourceQuotas, { metadata: named("two"), spec: { hard: { configmaps: "2" } } });
    const creations = ["a", "b", "c", "d"].map((name) =>
      outcomeOf(api.create(configMaps, { metadata: slow(name) })),
    );
    await clock.advance(100);
    await api.create(configMaps, { metadata: named("quick") });
    await clock.advance(1000);

    expect(creations.map(({ error }) => error?.code)).toEqual([undefined, 403, 403, 403]);
    expect(await api.list(configMaps, { namespace: "default" })).toHaveLength(2);
  });

  test("a leader that loses its term cannot commit", async () => {
    const { clock, api } = await startSlow();
    const lease = named("leader", "kube-system");
    await api.create(leases, { metadata: lease, spec: { holderIdentity: "a" } });
    const leader = api.fenced({ lease: "leader", holder: "a", term: 0 });
    const creation = await waiting(clock, leader.create(configMaps, { metadata: slow("late") }));
    await api.patch(leases, lease, { spec: { holderIdentity: "b", leaseTransitions: 1 } });
    await clock.advance(1000);

    expect(creation.error).toMatchObject({ reason: "Fenced" });
    await expect(api.get(configMaps, named("late"))).rejects.toMatchObject({ code: 404 });
  });

  test("another write to the object goes ahead, and is not lost", async () => {
    const { clock, api } = await startSlow();
    const stored = await api.create(configMaps, { metadata: named("shared") });
    const metadata = { ...stored.metadata, ...slow("shared") };
    const patch = await waiting(
      clock,
      api.patch(configMaps, named("shared"), { metadata: slow("shared"), data: { slow: "1" } }),
    );
    const update = await waiting(clock, api.update(configMaps, { ...stored, metadata }));
    await api.patch(configMaps, named("shared"), { data: { quick: "1" } });
    expect(patch.state).toBe("pending");
    await clock.advance(3000);

    expect(update.error).toMatchObject({ reason: "Conflict" });
    expect(patch.state).toBe("resolved");
    expect((await api.get(configMaps, named("shared"))).data).toEqual({ quick: "1", slow: "1" });
  });

  test("a creation cannot enter a namespace whose deletion has begun", async () => {
    const { clock, api } = await startSlow();
    await api.create(namespaces, { metadata: { name: "going" } });
    const creation = await waiting(clock, api.create(configMaps, { metadata: slow("late", "going") }));
    await api.delete(namespaces, { name: "going" });
    await clock.advance(1000);
    expect(creation.error?.message).toContain("because it is being terminated");
  });

  test("two Services cannot get one address", async () => {
    const { clock, api } = await startSlow();
    const spec = { clusterIP: "10.96.0.50", ports: [{ port: 80 }] };
    const creations = ["a", "b"].map((name) =>
      outcomeOf(api.create(services, { metadata: slow(name), spec })),
    );
    await clock.advance(3000);
    expect(creations.map(({ error }) => error?.code)).toEqual([undefined, 422]);
  });
});

test("a write by either API is authorized, mutated, validated and only then stored", async () => {
  const steps = [];
  const isWatched = ({ namespace }) => namespace === "kube-public";
  const { cluster, api } = await startWith(() => ({
    extraAuthorizers: [
      {
        authorize(attributes) {
          if (isWatched(attributes))
            steps.push(`authorize ${attributes.verb} by ${attributes.user.username}`);
          return { verdict: "NoOpinion" };
        },
      },
    ],
    extraAdmissionPlugins: [
      {
        handles: isWatched,
        async mutate({ operation, user, object }) {
          steps.push(`mutate ${operation} by ${user.username}`);
          if (object) object.data = { ...object.data, mutated: "yes" };
        },
        async validate({ operation, object }) {
          steps.push(`validate ${operation}`);
          if (object?.data.refuse) throw new ApiError(403, "Forbidden", "refused");
        },
      },
    ],
  }));
  const path = "/api/v1/namespaces/kube-public/configmaps";

  expect((await overHttp(cluster, "POST", path, { metadata: { name: "a" } })).data).toEqual({
    mutated: "yes",
  });
  await expect(api.patch(configMaps, named("a", "kube-public"), { data: { refuse: "1" } })).rejects.toThrow(
    "refused",
  );
  expect((await overHttp(cluster, "GET", `${path}/a`)).data).toEqual({ mutated: "yes" });
  await api.delete(configMaps, named("a", "kube-public"));

  const component = "system:kubedrill:simulator";
  expect(steps).toEqual([
    ...["authorize create by kubedrill-admin", "mutate CREATE by kubedrill-admin", "validate CREATE"],
    ...[`authorize patch by ${component}`, `mutate UPDATE by ${component}`, "validate UPDATE"],
    "authorize get by kubedrill-admin",
    ...[`authorize delete by ${component}`, `mutate DELETE by ${component}`, "validate DELETE"],
  ]);
});

test("a plugin can refuse a binding and an eviction", async () => {
  const refuse = ({ subresource }) => Promise.reject(new ApiError(403, "Forbidden", `no ${subresource}`));
  const { cluster, api } = await startWith(() => ({
    extraAdmissionPlugins: [{ handles: ({ subresource }) => subresource !== "", validate: refuse }],
  }));
  await api.create(pods, { metadata: named("p"), spec: { containers: [{ name: "app", image: "app" }] } });
  const post = async (subresource, body) =>
    (await overHttp(cluster, "POST", `/api/v1/namespaces/default/pods/p/${subresource}`, body)).message;

  expect(await post("binding", { metadata: { name: "p" }, target: { name: "n" } })).toBe("no binding");
  expect(await post("eviction", { metadata: { name: "p" } })).toBe("no eviction");
  expect((await api.get(pods, named("p"))).spec.nodeName).toBeUndefined();
});

test("a caller that no authorizer allows gets a 403, and an unknown one a 401", async () => {
  const jane = { username: "jane", groups: [] };
  const { cluster, api } = await startWith(() => ({
    extraAuthenticators: [{ authenticate: async ({ token }) => (token === "jane" ? jane : undefined) }],
    extraAuthorizers: [
      { authorize: async ({ name }) => ({ verdict: name === "private" ? "Deny" : "NoOpinion" }) },
    ],
  }));
  const codeOf = async (path, token) => (await overHttp(cluster, "GET", path, undefined, token)).code;

  expect([await codeOf("/api/v1/pods", "jane"), await codeOf("/version", "jane")]).toEqual([403, 403]);
  expect(await codeOf("/api/v1/pods", "nobody")).toBe(401);
  await expect(api.delete(configMaps, named("private"))).rejects.toMatchObject({ code: 403 });
});

test("a system namespace cannot be deleted", async () => {
  const { api } = await startWith(() => ({}));
  await expect(api.delete(namespaces, { name: "default" })).rejects.toThrow(
    'namespaces "default" is forbidden: this namespace may not be deleted',
  );
});

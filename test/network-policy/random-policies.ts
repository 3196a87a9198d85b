// Makes random labels and policies for a few pods, from a seeded source.

export function randomWorld(random, namespaceNames, pods) {
  const pick = (...choices) => choices[random.below(choices.length)];
  const some = (most, make) => Array.from({ length: random.below(most + 1) }, make);
  const labelsFor = (key) => pick({}, { [key]: "a" }, { [key]: "a" }, { [key]: "b" });
  const selector = (key) =>
    pick(
      {},
      { matchLabels: { [key]: pick("a", "b") } },
      { matchExpressions: [{ key, operator: pick("In", "NotIn"), values: pick(["a"], ["a", "b"]) }] },
      { matchExpressions: [{ key, operator: pick("Exists", "DoesNotExist") }] },
    );
  const someIp = () => pick(...pods).ip;
  const subnet = () => someIp().replace(/\d+$/, "0/24");
  const peer = () =>
    pick(
      { podSelector: selector("role") },
      { namespaceSelector: selector("team") },
      { namespaceSelector: selector("team"), podSelector: selector("role") },
      { ipBlock: pick({ cidr: `${someIp()}/32` }, { cidr: subnet() }, { cidr: "fd00::/64" }) },
      { ipBlock: { cidr: pick("0.0.0.0/0", "10.244.0.0/16"), except: [subnet(), `${someIp()}/32`] } },
    );
  const port = () => ({
    protocol: pick(undefined, "TCP", "UDP", "SCTP"),
    ...pick(
      {},
      { port: pick(7000, 7001, 80) },
      { port: pick("main", "main", "side") },
      { port: pick(6000, 7001), endPort: pick(7001, 7002) },
    ),
  });
  const rules = (list) => some(2, () => ({ [list]: some(2, peer), ports: some(3, port) }));
  const policy = () => ({
    namespace: pick(...namespaceNames),
    spec: {
      podSelector: selector("role"),
      policyTypes: pick(undefined, ["Ingress"], ["Egress"], ["Ingress", "Egress"]),
      ingress: rules("from"),
      egress: rules("to"),
    },
  });
  return {
    namespaces: Object.fromEntries(namespaceNames.map((name) => [name, labelsFor("team")])),
    pods: pods.map((pod) => ({ ...pod, labels: labelsFor("role") })),
    policies: [policy(), policy(), ...some(3, policy)],
  };
}

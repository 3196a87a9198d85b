// A model of NetworkPolicy, written from the API's documentation. It shares no code with what it checks.
// A pod is { namespace, labels, ip, ports: { NAME: "PROTOCOL/NUMBER" } }.

function selected({ matchLabels = {}, matchExpressions = [] }, labels) {
  const holds = ({ key, operator, values }) =>
    ({
      In: () => values.includes(labels[key]),
      NotIn: () => !values.includes(labels[key]),
      Exists: () => key in labels,
      DoesNotExist: () => !(key in labels),
    })[operator]();
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(holds)
  );
}

const bitsOf = (ip) =>
  ip
    .split(".")
    .map((part) => Number(part).toString(2).padStart(8, "0"))
    .join("");

function within(cidr, ip) {
  const [base, length] = cidr.split("/");
  return bitsOf(ip).startsWith(bitsOf(base).slice(0, Number(length)));
}

/** Whether `client` can reach a port of `server`. `namespaces` gives the labels of each namespace. */
export function isAllowed({ policies, namespaces }, client, server, protocol, number) {
  const fitsPort = (entry) => {
    if ((entry.protocol ?? "TCP") !== protocol) return false;
    if (typeof entry.port === "string") return server.ports[entry.port] === `${protocol}/${number}`;
    return entry.port === undefined || (entry.port <= number && number <= (entry.endPort ?? entry.port));
  };
  const lets = (pod, other, type, list) => {
    const applying = policies.filter(({ namespace, spec }) => {
      const types = spec.policyTypes ?? (spec.egress?.length ? ["Ingress", "Egress"] : ["Ingress"]);
      return namespace === pod.namespace && types.includes(type) && selected(spec.podSelector, pod.labels);
    });
    const fitsPeer = ({ ipBlock, namespaceSelector, podSelector }) => {
      if (ipBlock)
        return within(ipBlock.cidr, other.ip) && !ipBlock.except?.some((cidr) => within(cidr, other.ip));
      const inNamespace = namespaceSelector
        ? selected(namespaceSelector, namespaces[other.namespace])
        : other.namespace === pod.namespace;
      return inNamespace && selected(podSelector ?? {}, other.labels);
    };
    const fits = (rule) =>
      (!rule[list]?.length || rule[list].some(fitsPeer)) &&
      (!rule.ports?.length || rule.ports.some(fitsPort));
    return applying.length === 0 || applying.some(({ spec }) => spec[type.toLowerCase()]?.some(fits));
  };
  return (
    client === server || (lets(client, server, "Egress", "to") && lets(server, client, "Ingress", "from"))
  );
}

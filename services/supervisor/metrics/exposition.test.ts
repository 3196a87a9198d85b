import { expect, test } from "vitest";
import { mergeExpositions } from "./exposition.ts";

const page = (component, value) => ({
  labels: { component },
  text: `# HELP a A.\n# TYPE a gauge\na ${value}\n\n# HELP b B.\n# TYPE b histogram\nb_sum{x="{ }"} 0\n`,
});

test("each family appears once, with every component's samples", () => {
  const pages = [page("hpa/1", 1), { labels: { component: "nats" }, text: "" }, page("proxy", 2)];
  expect(mergeExpositions(pages).split("\n").slice(0, -4)).toEqual([
    ...["# HELP a A.", "# TYPE a gauge", 'a{component="hpa/1"} 1', 'a{component="proxy"} 2'],
    ...[
      "# HELP b B.",
      "# TYPE b histogram",
      'b_sum{component="hpa/1",x="{ }"} 0',
      'b_sum{component="proxy",x="{ }"} 0',
    ],
  ]);
});

test("a sample keeps a label of its own", () => {
  const text = '# TYPE a gauge\na{node="own"} 1\n';
  expect(mergeExpositions([{ labels: { component: "c", node: "n" }, text }])).toContain(
    'a{component="c",node="own"} 1',
  );
});

test("a page that was cut says by how much", () => {
  const merged = mergeExpositions([page("one", 1), page("two", 2)], 1);
  expect(merged).not.toContain("two");
  expect(merged).toContain("\nkubedrill_metrics_omitted_series 2\n");
});

test("Kubernetes' unconventional names are kept, without a type", () => {
  const text = "# TYPE kubelet_evictions counter\n# TYPE cluster_autoscaler_unneeded_nodes_count gauge\n";
  expect(mergeExpositions([{ labels: {}, text }]).match(/ untyped$/gm)).toHaveLength(2);
});

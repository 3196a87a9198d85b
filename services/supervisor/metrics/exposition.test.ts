import { expect, test } from "vitest";
import { mergeExpositions } from "./exposition.ts";

test("each family appears once, with every component's samples", () => {
  const page = (value) =>
    `# HELP a A.\n# TYPE a gauge\na ${value}\n\n# HELP b B.\n# TYPE b histogram\nb_sum{x="{ }"} 0\n`;
  const pages = new Map(Object.entries({ "hpa/1": page(1), nats: "", proxy: page(2) }));
  expect(mergeExpositions(pages).split("\n")).toEqual([
    ...["# HELP a A.", "# TYPE a gauge", 'a{component="hpa/1"} 1', 'a{component="proxy"} 2'],
    ...[
      "# HELP b B.",
      "# TYPE b histogram",
      'b_sum{component="hpa/1",x="{ }"} 0',
      'b_sum{component="proxy",x="{ }"} 0',
    ],
    "",
  ]);
});

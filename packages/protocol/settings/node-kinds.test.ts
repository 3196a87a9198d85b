import { expect, test } from "vitest";
import { nodeIp, podSubnet } from "../names/network.ts";
import { NODE_KINDS, nodeKindOfPodIp } from "./node-kinds.ts";

test("every node has addresses of its own, and a pod's address tells its node's kind", () => {
  const seen = new Set();
  for (const kind of NODE_KINDS) {
    const { first, count } = kind.indexes;
    const indexes = Array.from({ length: count }, (_, at) => first + at);
    for (const index of indexes) seen.add(nodeIp(index)).add(podSubnet(index));
    expect(indexes.filter((index) => nodeKindOfPodIp(`${podSubnet(index)}.2`) !== kind)).toEqual([]);
  }
  expect(seen.size).toBe(2 * 5200);
});

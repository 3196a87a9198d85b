import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { ObjectCache } from "./object-cache.ts";

const tagged = (name, tags, uid = name) => ({ metadata: { name, uid }, tags });

test("an index agrees with a scan after any changes, whenever it was made", () => {
  const tag = fc.constantFrom(..."xyz");
  const tags = fc.oneof(fc.constant(undefined), tag, fc.array(tag, { maxLength: 3 }));
  const steps = fc.array(fc.tuple(fc.constantFrom(..."abc"), fc.option(fc.nat(1), { freq: 4 }), tags));
  const property = fc.property(steps, steps, (early, late) => {
    const cache = new ObjectCache();
    const play = ([key, uid, values]) =>
      uid === null ? cache.remove(key) : cache.put(key, tagged(key, values, uid));
    early.forEach(play);
    const byTag = cache.index((object) => object.tags);
    late.forEach(play);
    for (const value of "xyz") {
      const scanned = cache.list().filter((object) => object.tags?.includes(value));
      expect(new Set(byTag(value))).toEqual(new Set(scanned));
      expect(byTag.count(value)).toBe(scanned.length);
    }
  });
  fc.assert(property, { seed: 1 });
});

test("a listener hears of what is there, then of a namesake as a deletion and a creation, until removed", () => {
  const cache = new ObjectCache();
  const [first, edited, namesake] = [tagged("a", "x"), tagged("a", "y"), tagged("a", "z", "other")];
  cache.put("a", first);
  const heard = [];
  const stop = cache.onChange(({ before, after }) =>
    heard.push(`${before?.tags ?? ""}>${after?.tags ?? ""}`),
  );
  cache.put("a", edited);
  cache.put("a", namesake);
  cache.remove("unknown");
  stop();
  cache.remove("a");
  expect(heard).toEqual([">x", "x>y", "y>", ">z"]);
});

test("indexes are current for a listener, even one behind a listener that throws", () => {
  const onError = vi.fn();
  const cache = new ObjectCache(onError);
  const counts = [];
  cache.onChange(() => JSON.parse("{"));
  cache.onChange(() => counts.push(byTag.count("x")));
  const byTag = cache.index((object) => object.tags);
  cache.put("demo/a", tagged("a", "x"));
  expect(cache.get({ namespace: "demo", name: "a" }).tags).toBe("x");
  expect(counts).toEqual([1]);
  expect(onError).toHaveBeenCalledExactlyOnceWith(expect.any(SyntaxError), "demo/a");
});

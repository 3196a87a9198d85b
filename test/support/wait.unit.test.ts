import { expect, test, vi } from "vitest";
import { waitFor, WaitTimeout } from "./wait.ts";

const QUICKLY = { intervalMs: 1 };

test.each([
  ["a misspelt field", () => JSON.parse("{}").stauts.phase, TypeError],
  ["a missing method", () => JSON.parse("[]").contains("a"), TypeError],
  ["an unknown name", () => Promise.reject(new ReferenceError("pods is not defined")), ReferenceError],
])("%s ends a wait at its first check", async (_, mistake, type) => {
  const check = vi.fn(mistake);
  await expect(waitFor("a pod", check, QUICKLY)).rejects.toThrow(type);
  expect(check).toHaveBeenCalledOnce();
});

test.each([
  ["a refused request", new Error("GET /api answered 503")],
  ["a fetch that cannot connect", new TypeError("fetch failed", { cause: new Error("ECONNREFUSED") })],
])("%s is tried again", async (_, error) => {
  const check = vi.fn().mockRejectedValueOnce(error).mockResolvedValue("answer");
  expect(await waitFor("an answer", check, QUICKLY)).toBe("answer");
});

test("a time-out names what was awaited, and carries the last error", async () => {
  const cause = new Error("not found");
  const error = await waitFor("a pod", () => Promise.reject(cause), { timeoutMs: -1 }).catch(
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(WaitTimeout);
  expect(error).toMatchObject({ message: "timed out waiting for a pod", cause });
});

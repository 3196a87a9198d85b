import { expect, test } from "vitest";
import { MemoryFolders } from "./memory-folders.ts";

function writer(roomBytes) {
  const fake = { fileBytes: 0, roomBytes, written: 0 };
  fake.takeWrittenBytes = () => [fake.written, (fake.written = 0)][0];
  return fake;
}

function setUp() {
  const used = { shm: 0, cache: 0 };
  const folders = new MemoryFolders((path) => used[path]);
  const [app, sidecar] = [writer(1000), writer(50)];
  folders.addWriter(app, ["shm", "cache"]);
  folders.addWriter(sidecar, ["shm"]);
  const after = (change) => {
    Object.assign(used, change);
    folders.sample();
    return [app.fileBytes, sidecar.fileBytes, folders.leftBytes];
  };
  return { folders, app, sidecar, after };
}

test("files are charged to the container that wrote them, and deleted ones are given back", () => {
  const { sidecar, after } = setUp();
  sidecar.written = 40;
  expect(after({ shm: 40, cache: 100 })).toEqual([100, 40, 0]);
  expect(after({ shm: 10, cache: 0 })).toEqual([0, 10, 0]);
});

test.each([
  ["nobody is seen to write", 0, 0],
  ["both write enough", 40, 400],
])("if %s, the container with more room is charged", (_name, byApp, bySidecar) => {
  const { app, sidecar, after } = setUp();
  [app.written, sidecar.written] = [byApp, bySidecar];
  expect(after({ shm: 40 })).toEqual([40, 0, 0]);
});

test("the files of a container that has ended are its pod's, and not its successor's", () => {
  const { folders, app, after } = setUp();
  after({ cache: 100 });
  folders.removeWriter(app);
  const successor = writer(1000);
  folders.addWriter(successor, ["cache"]);
  after({ cache: 130 });
  expect([successor.fileBytes, folders.leftBytes]).toEqual([30, 100]);
});

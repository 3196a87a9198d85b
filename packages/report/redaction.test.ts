import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { drillFolder } from "#drill/file/drill-folder.fixtures";
import { evaluateField } from "#judge/field-expectation";
import { junitOf } from "./junit.ts";
import { runPage } from "./pages.ts";
import { parseRecord } from "#record/read-record";
import { aCheck, aRecord } from "./record.fixtures.ts";
import { runResultOf, reportOf } from "./report.ts";
import { redactReport } from "#record/redaction/redact-report";
import { Redactor } from "#record/redaction/redactor";
import { LAST_APPLIED } from "#record/redaction/sensitive-values";

const MASK = "[a Secret's value]";
const { read } = drillFolder();

function withSecret(secret) {
  const redactor = new Redactor();
  redactor.hideSecret(secret);
  return redactor;
}

test.each([
  [
    "plain and in base64",
    { data: { a: btoa("hunter2!\n") } },
    `x=hunter2! ${btoa("hunter2!\n")} ${btoa("hunter2!")}`,
    "x=* * *",
  ],
  ["by line", { stringData: { a: "first-line\nsecond-line\n}" } }, "{ second-line }", "{ * }"],
  ["in JSON and in a URL", { stringData: { a: 'p@ss"word' } }, 'p@ss\\"word p%40ss%22word', "* *"],
  [
    "as a short word",
    { stringData: { a: "s3cr", b: "4711" } },
    "s3cr s3crets 4711 14711",
    "* s3crets * 14711",
  ],
  [
    "as a common word, after its key",
    { stringData: { pin: "123", on: "true" } },
    'DB_PIN=123 "pin": 123, 123 ms, true',
    'DB_PIN=* "pin": *, 123 ms, true',
  ],
  ["as a setting in a file", { stringData: { a: "user: bob\npassword: tiger" } }, "bob, tiger", "bob, *"],
  [
    "as the password of a URL",
    { stringData: { a: "postgres://app:t%21ger@db/shop" } },
    "app t!ger db",
    "app * db",
  ],
  ["cut off", { stringData: { a: "0123456789abcdefghijklmnop" } }, "got 0123456789abcdefgh...", "got *..."],
  ["overlapping another", { stringData: { a: "abcdefgh", b: "efghijkl" } }, "<abcdefghijkl>", "<*>"],
  ["from a JSON patch", [{ op: "add", path: "/data/a", value: btoa("hunter2") }], "hunter2", "*"],
  [
    "from its last-applied annotation",
    { metadata: { annotations: { [LAST_APPLIED]: '{"stringData":{"a":"hunter2"}}' } } },
    "hunter2",
    "*",
  ],
  ["that is a word of the mask", { stringData: { a: "value", b: "Secret" } }, "a value", "a *"],
])("a log loses a Secret's value %s", (_, secret, log, wanted) => {
  const redactor = withSecret(secret);
  const once = redactor.redact(log, "log");
  expect(once.replaceAll(MASK, "*")).toBe(wanted);
  expect(redactor.redact(once, "log")).toBe(once);
});

test("a Secret's value that is also a name or one of our words is hidden only where it may be the value", () => {
  const redactor = withSecret({ stringData: { user: "postgres", mode: "timeout" } });
  redactor.noteObject("StatefulSet", { metadata: { name: "postgres" } });
  expect(redactor.redact("Created pod: postgres-0", "quote")).toBe("Created pod: postgres-0");
  expect(redactor.redact("login postgres", "log")).toBe(`login ${MASK}`);
  expect(redactor.redact('3 timeout, such as "mode timeout"', "sentence")).toBe(
    `3 timeout, such as "mode ${MASK}"`,
  );
});

test.each([
  ['Get "http://10.0.0.1:80/ready?token=abc": refused', 'Get "http://10.0.0.1:80/ready?[hidden]": refused'],
  ["redis://:pw@cache:6379", "redis://[hidden]@cache:6379"],
  ["did you mean deploy/web?", "did you mean deploy/web?"],
])("any URL loses its query string and user: %s", (text, wanted) => {
  expect(new Redactor().redact(text, "sentence")).toBe(wanted);
});

test("a load's credentials are hidden where a program repeats them, and its other headers are not", () => {
  const redactor = new Redactor();
  const headers = {
    Authorization: `Basic ${btoa("bob:tiger")}`,
    Cookie: "a=1; sid=0a1b2c3d4e",
    Accept: "text/html",
  };
  redactor.hideRequest({ path: "/?page=2&key=k3y", headers, body: Buffer.from('{"card":"4111 1111"}') });
  expect(redactor.redact("tiger 0a1b2c3d4e k3y 4111 1111 text/html, 2 of 2", "log")).toBe(
    "[hidden] [hidden] [hidden] [hidden] text/html, 2 of 2",
  );
});

const DRILL = `
name: shop \${token} \${replicas}
variables: { replicas: 1, tag: 1, token: none, region: eu, password: hunter2 }
matrix: { size: [small-1, large-1] }
show: [region]
manifests:
  - { apiVersion: v1, kind: Secret, metadata: { name: s }, stringData: { a: "\${password}", b: "\${size}" } }
  - { apiVersion: v1, kind: Pod, metadata: { name: p }, spec: { containers: [{ name: a, image: "web:\${tag}" }] } }
steps:
  - say: \${replicas} pods in \${region}
expect: [{ restarts: 0 }]`;

test("a value from --set is not recorded unless the drill shows it, and a short one garbles nothing", () => {
  const set = { replicas: 3, tag: 2, token: "t0ps3cret", region: "us-east-1", size: "large-1" };
  const [{ name, steps, variables, matrix, redactor }] = read(DRILL, { set });
  expect([name, steps[0].text]).toEqual(["shop ${token} ${replicas}", "${replicas} pods in us-east-1"]);
  expect(redactReport({ variables, matrix }, redactor)).toEqual({
    variables: {
      replicas: "[hidden]",
      tag: "[hidden]",
      token: "[hidden]",
      password: "[hidden]",
      region: "us-east-1",
      size: "large-1",
    },
    matrix: { size: "large-1" },
  });
  expect(redactor.redact('2 of 3 pods on node-2 pulled "web:2", not web:25, with t0ps3cret', "quote")).toBe(
    '2 of 3 pods on node-2 pulled "web:${tag}", not web:25, with ${token}',
  );
});

test("a value that --set puts in place of a matrix's is not the matrix's", () => {
  expect(read(DRILL, { set: { size: "t0ps3cret" } }).map(({ matrix }) => matrix)).toEqual([
    { size: "[hidden]" },
  ]);
});

const secretWith = (line) =>
  `manifests:\n  apiVersion: v1\n  kind: Secret\n  metadata: { name: s }\n  stringData:\n    a: ${line}`;

test.each([
  [secretWith("70707070"), ":6: stringData.a must be text, in quotes, not a number"],
  [secretWith("*70707070"), ":6: a value that starts with * is an alias"],
  [secretWith("!70707070"), ":6: a value that starts with ! is a tag"],
  [secretWith("|70707070"), ":6: Block scalar header includes extra characters; if it is text"],
  [secretWith('"\\U70707070"'), ":6: a backslash in double quotes"],
  ["steps: [{ wait: '${x}' }]", 'not "${x}"'],
  ["steps: [{ stopLoad: svc/web/?a=70707070 }]", "named svc/web/?[hidden]"],
  ["show: [y]", ":1: there is no variable y; did you mean x?"],
])("the mistake in %j is named without the value", (text, message) => {
  const reading = () =>
    read(`${text}\nvariables: { x: 1 }`.replace("[y]", "['y']"), { set: { x: "a70707070" } });
  expect(reading).toThrow(message);
  expect(reading).not.toThrow("70707070");
});

test.each([
  [{ equals: btoa("hunter2") }, "as expected"],
  [{ equals: btoa("other") }, "another value"],
  [
    { equals: "hunter2" },
    "the wanted value in base64, as a Secret's data has it; the drill gives it as plain text",
  ],
  [{ equals: btoa("hunter2\n") }, "the same value but for white space at its ends, such as a final newline"],
  [{ equals: btoa("Hunter2") }, "the same value in another case"],
  [{ contains: "other" }, "a value that does not contain it"],
  [{ atLeast: 5 }, "a value that is not a number"],
  [{ exists: false }, "it is set"],
  [{ path: "data.empty", equals: "x" }, "it is empty"],
  [{ path: "data.none", equals: "x" }, "unset"],
  [{ path: "stringData.a", equals: "x" }, "unset, as the API server moves stringData into data"],
  [{ path: "data", contains: "other" }, "a value that does not contain it"],
  [{ path: "metadata", equals: "x" }, "another value"],
  [{ path: `metadata.annotations[${LAST_APPLIED}]`, equals: "x" }, "another value"],
  [{ path: "type", equals: "x" }, "Opaque"],
  [{ equals: "x", show: true }, btoa("hunter2")],
])("of a Secret, %j observes: %s", (field, observed) => {
  const written = JSON.stringify({ of: "secret/s", path: "data.a", ...field });
  const [{ expected }] = read(`${secretWith("hunter2")}\nexpect: [{ field: ${written} }]`);
  const metadata = { annotations: { [LAST_APPLIED]: "{}" } };
  const object = { type: "Opaque", metadata, data: { a: btoa("hunter2"), empty: "" } };
  const finding = evaluateField(expected[0].expectation, { object });
  expect([finding.observed, finding.holds]).toEqual([observed, observed === "as expected"]);
  if (!field.show && field.path !== "type") expect(finding.expected).toMatch(/\[hidden\]"?$|unset$/);
});

test("advice loses a patch that would hold a mask, and keeps its words", () => {
  const adviceWith = (path) => ({
    of: "deployment/web",
    because: "b",
    change: "c",
    patches: [{ patch: { path } }],
  });
  const record = aRecord({ checks: [aCheck("fail", { advice: ["/a?token=x", "/a"].map(adviceWith) })] });
  const [{ advice }] = redactReport(record, new Redactor()).checks;
  expect(advice).toEqual([{ ...adviceWith(""), patches: undefined }, adviceWith("/a")]);
});

test("a record still opens and is reported, even if every word of it is a hidden value", () => {
  const bytes = gunzipSync(readFileSync(new URL("format-1.json.gz", import.meta.url)));
  const record = parseRecord(bytes, "run.json");
  for (const { containers } of record.timeline.pods)
    containers[0].profile = { startup: "1500ms", requestNeeds: "database" };
  expect(redactReport(record, new Redactor())).toEqual(record);

  const redactor = new Redactor();
  for (const [value] of JSON.stringify(record).matchAll(/[a-z][\w-]+|1500ms/gi))
    redactor.hideVariable({ name: "x", value });
  const report = reportOf(
    parseRecord(Buffer.from(JSON.stringify(redactReport(record, redactor))), "run.json"),
  );
  expect(report.record.verdict).toBe(record.verdict);
  expect(junitOf(runResultOf(report)) + runPage(report, { script: "", style: "" })).not.toContain(
    "example.com",
  );
});

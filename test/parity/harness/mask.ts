const RULES = [
  [/\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b/g, "<uid>"],
  [/\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g, "<time>"],
  [/(?<=127\.0\.0\.1:)\d+/g, "<port>"],
  [/\b10(\.\d{1,3}){3}\b/g, "<address>"],
  [/(?<=[a-z]-)\d{8}\b/g, "<minute>"],
];
/** The alphabets of a template's hash and of a generated name's ending. */
const HASH = /(?<=[a-z]-)[4-9bcdf]{7,10}\b/g;
const GENERATED = /(?<=[\w>]-)[bcdfghjklmnpqrstvwxz24-9]{5}\b/g;

/** Builds a function that hides what differs from run to run. Hashes are numbered as they appear, so revisions stay apart. */
export function masker(namespace, nodeNames = []) {
  const hashes = new Map();
  const numbered = (hash) => hashes.get(hash) ?? hashes.set(hash, `<hash${hashes.size + 1}>`).get(hash);
  const longestFirst = nodeNames.toSorted((a, b) => b.length - a.length);
  return (text) => {
    let masked = text.replaceAll(namespace, "<ns>");
    for (const name of longestFirst) masked = masked.replaceAll(name, "<node>");
    for (const [pattern, mark] of RULES) masked = masked.replace(pattern, mark);
    return masked.replace(HASH, numbered).replace(GENERATED, "*").replaceAll("\n", "\\n").trimEnd();
  };
}

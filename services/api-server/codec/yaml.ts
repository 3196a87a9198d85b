// Parses YAML bodies. This module is loaded on first use, since few clients send them.
import { isAlias, isMap, isNode, isScalar, isSeq, Lexer, LineCounter, parseDocument } from "yaml";
import { KUBERNETES_YAML } from "#kube/yaml-dialect";
import { checkDepth, checkShape } from "./json.ts";
import { Members, type Member } from "./repeated-keys.ts";

/** The longest YAML body, about 15,000 lines. The parser spends up to a kilobyte of memory on each token. */
const MAX_YAML_TOKENS = 100_000;

function checkLength(text: string): void {
  const tokens = new Lexer().lex(text);
  for (let count = 0; !tokens.next().done; count++) {
    if (count === MAX_YAML_TOKENS)
      throw new Error(`it has more than ${MAX_YAML_TOKENS} tokens; send it as JSON`);
  }
}

/** Parses a YAML body. `written` has the keys of every mapping in order, and none of the scalars. */
export function parseYaml(text: string): { readonly value: unknown; readonly written: unknown } {
  checkLength(text);
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    ...KUBERNETES_YAML,
    lineCounter,
    logLevel: "error",
    prettyErrors: false,
    // The check takes quadratic time.
    uniqueKeys: false,
  });
  const [error] = document.errors;
  if (error) throw error;
  const value: unknown = document.toJS();
  checkShape(value);

  const anchors = new Map<string, unknown>();
  /**
   * Lists a mapping's members. Keys that `<<` merges in are included, because Kubernetes counts them as already set.
   */
  const membersOf = (node: unknown, depth: number, isMerged: boolean): Member[] => {
    checkDepth(depth);
    if (isAlias(node)) return membersOf(anchors.get(node.source), depth + 1, true);
    if (isSeq(node)) return node.items.flatMap((item) => membersOf(item, depth + 1, true));
    if (!isMap(node)) return [];
    return node.items.flatMap(({ key, value: inner }) => {
      // The library makes a symbol of the merge key.
      if (isScalar(key) && typeof key.value === "symbol") return membersOf(inner, depth + 1, true);
      const [offset = 0] = [inner, key].find(isNode)?.range ?? [];
      const { line } = lineCounter.linePos(offset);
      return { key: String(key), line, value: isMerged ? undefined : asWritten(inner, depth + 1) };
    });
  };
  const asWritten = (node: unknown, depth: number): unknown => {
    if (isNode(node) && node.anchor) anchors.set(node.anchor, node);
    if (isSeq(node)) return node.items.map((item) => asWritten(item, depth + 1));
    return isMap(node) ? new Members(membersOf(node, depth, false)) : undefined;
  };
  return { value, written: asWritten(document.contents, 0) };
}

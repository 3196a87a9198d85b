// Upstream: staging/src/k8s.io/apiserver/pkg/cel/library/regex.go.
import { compilePattern } from "../../kinds/apiextensions/string-formats.ts";
import { BOOL, func, INT, LIST, method, STRING } from "../overloads.ts";

/** A negative limit means no limit. */
function findAll(text: string, pattern: string, limit = -1n): string[] {
  const matcher = compilePattern(pattern).matcher(text);
  const found: string[] = [];
  while ((limit < 0n || found.length < limit) && matcher.find()) found.push(matcher.group() ?? "");
  return found;
}

const matches = (text: string, pattern: string): boolean => compilePattern(pattern).matcher(text).find();

export const REGEX_FUNCTIONS = [
  // The library's own would compile the pattern at each call.
  method("matches", [STRING, STRING], BOOL, matches),
  func("matches", [STRING, STRING], BOOL, matches),
  method("find", [STRING, STRING], STRING, (text, pattern) => findAll(text, pattern, 1n)[0] ?? ""),
  method("findAll", [STRING, STRING], LIST, (text, pattern) => findAll(text, pattern)),
  method("findAll", [STRING, STRING, INT], LIST, findAll),
];

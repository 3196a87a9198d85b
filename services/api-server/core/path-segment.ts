import { badRequest, noSuchPath } from "../errors/api-errors.ts";

/** Decodes one segment of a request's path. Throws an ApiError if it is malformed, empty or hides a slash. */
export function decodeSegment(segment: string): string {
  let text;
  try {
    text = decodeURIComponent(segment);
  } catch {
    throw badRequest(`the path has a parseError escape in ${JSON.stringify(segment)}`);
  }
  if (text === "" || text.includes("/")) throw noSuchPath();
  return text;
}

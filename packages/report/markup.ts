import { printable } from "#base/text";

/** HTML or XML that is known to be safe. */
export class Markup {
  constructor(readonly text: string) {}
}

export type Content = Markup | string | number | false | undefined | readonly Content[];

/** The characters that XML cannot hold, even as references. */
const INVALID_IN_XML = /[\p{Cs}\ufffe\uffff]/gu;

function render(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (typeof content === "object") return content.map(render).join("");
  if (content === false || content === undefined) return "";
  return printable(String(content))
    .replace(INVALID_IN_XML, "\ufffd")
    .replace(/[&<>"'\n\t]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/**
 * A template tag that escapes its values, for use between tags or in a quoted attribute. A Markup value is inserted as
 * it is.
 */
export const markup = (parts: TemplateStringsArray, ...values: Content[]): Markup =>
  new Markup(parts.map((part, index) => part + render(values[index])).join(""));

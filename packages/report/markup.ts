import { printable } from "#base/text";

/** HTML or XML that is known to be safe. */
export class Markup {
  constructor(readonly text: string) {}
}

export type Content = Markup | string | number | false | undefined | readonly Content[];

/** What XML cannot hold even as a reference. */
const NO_CHARACTER = /[\p{Cs}\ufffe\uffff]/gu;

function render(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (typeof content === "object") return content.map(render).join("");
  if (content === false || content === undefined) return "";
  return printable(String(content))
    .replace(NO_CHARACTER, "\ufffd")
    .replace(/[&<>"'\n\t]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template whose values are text, between tags or in a quoted attribute, unless they are Markup themselves. */
export const markup = (parts: TemplateStringsArray, ...values: Content[]): Markup =>
  new Markup(parts.map((part, index) => part + render(values[index])).join(""));

/**
 * Joins several components' Prometheus text into one page. Each sample gains a `component` label,
 * and each family appears once, as the format demands.
 */
export function mergeExpositions(pages: ReadonlyMap<string, string>): string {
  const families = new Map<string, { readonly header: string[]; readonly samples: string[] }>();
  for (const [component, page] of pages) {
    let family = { header: [] as string[], samples: [] as string[] };
    for (const line of page.split("\n")) {
      const [, keyword, name = ""] = /^# (HELP|TYPE) (\S+)/.exec(line) ?? [];
      if (keyword) {
        family = families.get(name) ?? { header: [], samples: [] };
        families.set(name, family);
        if (!family.header.some((known) => known.startsWith(`# ${keyword}`))) family.header.push(line);
      } else if (line) {
        family.samples.push(labelled(line, component));
      }
    }
  }
  const lines = [...families.values()].flatMap(({ header, samples }) => [...header, ...samples]);
  return `${lines.join("\n")}\n`;
}

const labelled = (sample: string, component: string): string =>
  sample.replace(/^([^{ ]+)(\{?)/, (_, name: string, brace: string) =>
    brace ? `${name}{component="${component}",` : `${name}{component="${component}"}`,
  );

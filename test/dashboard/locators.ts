/** The ways in which a user finds things on the page. */
export function locatorsOf(page) {
  const region = (name) => page.getByRole("region", { name, exact: true });
  return {
    region,
    button: (name, within = page) => within.getByRole("button", { name, exact: true }),
    nodeCard: (name) => page.getByRole("article", { name: `node ${name}` }),
    /** A box or an arrow of the map, by a pattern for its description. */
    onMap: (name) =>
      page.getByRole("toolbar", { name: "Map of who calls whom" }).getByRole("button", { name }),
    workload: (name) => region("Workloads").getByRole("button", { name: new RegExp(`^${name} `) }),
    headline: () => region("Problems").getByRole("heading"),
    terminal: () => page.getByRole("contentinfo"),
  };
}

/** Waits for a text, and says what was there instead if it does not come. */
export async function shows(locator, text) {
  try {
    await locator.filter({ hasText: text }).first().waitFor();
  } catch (cause) {
    throw new Error(`wanted ${text}, and found ${JSON.stringify(await locator.allTextContents())}`, {
      cause,
    });
  }
}

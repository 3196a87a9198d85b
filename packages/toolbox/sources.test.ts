import { expect, test } from "vitest";
import { librariesToInstall } from "./sources.ts";

test("a program is given the libraries that are missing, and never a newer copy of one that is installed", () => {
  const simulation = [
    "The following NEW packages will be installed:",
    "Inst libc6 [2.36-9] (2.36-9+deb12u4 Debian:12.5/stable [amd64])",
    "Inst libnftnl11 (1.2.4-2 Debian:12.5/stable [amd64])",
    "Inst nftables (1.0.6-2+deb12u2 Debian:12.5/stable [amd64])",
    "Conf libnftnl11 (1.2.4-2 Debian:12.5/stable [amd64])",
  ].join("\n");
  expect(librariesToInstall(simulation)).toEqual(["libnftnl11"]);
});

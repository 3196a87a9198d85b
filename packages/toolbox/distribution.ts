// The command that installs a package on the user's operating system.
import { readFileSync } from "node:fs";

const COMMANDS = {
  apt: "sudo apt-get install",
  dnf: "sudo dnf install",
  zypper: "sudo zypper install",
  pacman: "sudo pacman -S",
  apk: "sudo apk add",
  brew: "brew install",
};

export type PackageManager = keyof typeof COMMANDS;

/** A package's name for each manager that has it. */
export type PackageNames = Readonly<Partial<Record<PackageManager, string>>>;

/** The package managers, by the `ID` and `ID_LIKE` values of os-release. */
const MANAGERS = new Map<string, PackageManager>([
  ["debian", "apt"],
  ["ubuntu", "apt"],
  ["fedora", "dnf"],
  ["rhel", "dnf"],
  ["suse", "zypper"],
  ["opensuse", "zypper"],
  ["arch", "pacman"],
  ["alpine", "apk"],
]);

export function managerIn(osRelease: string): PackageManager | undefined {
  const lines = [...osRelease.matchAll(/^ID(?:_LIKE)?=(.*)$/gm)];
  const ids = lines.flatMap(([, value = ""]) => value.match(/[\w.-]+/g) ?? []);
  return ids.map((id) => MANAGERS.get(id)).find(Boolean);
}

export function hostManager(): PackageManager | undefined {
  if (process.platform === "darwin") return "brew";
  for (const file of ["/etc/os-release", "/usr/lib/os-release"]) {
    try {
      return managerIn(readFileSync(file, "utf8"));
    } catch {
      // The file is missing, so try the next one.
    }
  }
  return undefined;
}

/** The command that installs a package. Undefined if the manager is unknown or has no such package. */
export function installCommand(names: PackageNames, manager: PackageManager | undefined): string | undefined {
  const name = manager && names[manager];
  return name ? `${COMMANDS[manager]} ${name}` : undefined;
}

/** The names of a package that is called the same on every Linux distribution. */
export const onLinux = (name: string): PackageNames => ({
  apt: name,
  dnf: name,
  zypper: name,
  pacman: name,
  apk: name,
});

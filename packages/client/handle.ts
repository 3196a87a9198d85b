import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { StateFolder } from "#cluster/state-folder";
import { liveContact, type Contact } from "#cluster/supervisor-contact";
import { UserError } from "#kit/errors";

export const DEFAULT_NAME = "default";

/** A cluster, running or not. */
export interface ClusterHandle {
  readonly name: string;
  readonly folder: StateFolder;
}

export function clusterNamed(name: string): ClusterHandle {
  if (!/^[A-Za-z0-9][\w.-]{0,62}$/.test(name)) {
    throw new UserError(
      `${JSON.stringify(name)} cannot name a cluster: use up to 63 letters, digits, dots and dashes`,
    );
  }
  const { KUBEDRILL_HOME, XDG_STATE_HOME } = process.env;
  const home = KUBEDRILL_HOME || join(XDG_STATE_HOME || join(homedir(), ".local", "state"), "kubedrill");
  return { name, folder: new StateFolder(resolve(home, name)) };
}

/** The flag that a suggested command needs in order to mean this cluster. */
export const nameFlagOf = ({ name }: ClusterHandle): string =>
  name === (process.env.KUBEDRILL_NAME || DEFAULT_NAME) ? "" : ` --name ${name}`;

export function requireRunning(cluster: ClusterHandle): Contact {
  const contact = liveContact(cluster.folder);
  if (contact) return contact;
  throw new UserError(
    `cluster ${cluster.name} is not running; start it with \`kubedrill up${nameFlagOf(cluster)}\``,
  );
}

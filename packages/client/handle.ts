import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import { isSuspended } from "#host/process-identity";
import { StateFolder } from "#state/state-folder";
import { liveContact, type Contact } from "#state/supervisor-contact";

export const DEFAULT_NAME = "default";

/** A live cluster's name and folder, whether or not it runs. */
export interface ClusterHandle {
  readonly name: string;
  readonly folder: StateFolder;
}

/** The dependencies of a command that acts on one live cluster. */
export interface CommandDeps {
  readonly cluster: ClusterHandle;
  readonly clock: Clock;
  /** Called with progress and advice for the user. */
  readonly remark: (text: string) => void;
}

/** The folder that holds each cluster's own folder. */
export function stateHome(): string {
  const { KUBEDRILL_HOME, XDG_STATE_HOME } = process.env;
  return KUBEDRILL_HOME || join(XDG_STATE_HOME || join(homedir(), ".local", "state"), "kubedrill");
}

export function clusterNamed(name: string): ClusterHandle {
  if (!/^[A-Za-z0-9][\w.-]{0,62}$/.test(name)) {
    throw new UserError(
      `${JSON.stringify(name)} cannot name a cluster: use up to 63 letters, digits, dots and dashes`,
    );
  }
  return { name, folder: new StateFolder(resolve(stateHome(), name)) };
}

/** The flag that a suggested command needs in order to mean this cluster. */
export const nameFlagOf = ({ name }: ClusterHandle): string =>
  name === (process.env.KUBEDRILL_NAME || DEFAULT_NAME) ? "" : ` --name ${name}`;

/** Gives the supervisor's address. Throws a `UserError` if the cluster does not run, or its supervisor is stopped. */
export function requireRunning(cluster: ClusterHandle): Contact {
  const contact = liveContact(cluster.folder);
  const flag = nameFlagOf(cluster);
  if (!contact)
    throw new UserError(`cluster ${cluster.name} is not running; start it with \`kubedrill up${flag}\``);
  if (isSuspended(contact)) {
    throw new UserError(
      `the supervisor of cluster ${cluster.name} is stopped by a signal, and cannot answer; ` +
        `resume it with \`kill -CONT ${contact.pid}\`, or end the cluster with \`kubedrill down --keep${flag}\``,
    );
  }
  return contact;
}

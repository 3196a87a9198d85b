import { UserError } from "#base/errors";
import { RecentMap } from "#base/recent-map";
import { pulledWithoutContent, requireImage, type ImageSettings, type PulledImage } from "#images/resolve";
import type { ContainerSpecInit } from "#proto/node";
import {
  parseProfile,
  settingsIn,
  type StandInProfile,
  type ProfileText,
} from "#protocol/settings/stand-in-profile";
import { refusal } from "#transport/rpc";

const MAX_REMEMBERED = 1024;

interface KnownImage {
  readonly pulled: PulledImage;
  readonly settings: ProfileText;
  readonly profile: StandInProfile;
}

/** The cluster file's image rules, cached for all hollow nodes. Both methods throw NOT_FOUND for a missing image. */
export class HollowImages {
  private readonly known = new RecentMap<KnownImage>(MAX_REMEMBERED);

  constructor(private readonly cluster: ImageSettings) {}

  pull(image: string): PulledImage {
    return this.lookUp(image).pulled;
  }

  /**
   * Gives a container's stand-in settings: those of its image's rule, overridden by its own variables. Throws
   * FAILED_PRECONDITION for an invalid variable.
   */
  profileOf({ image, env }: ContainerSpecInit): StandInProfile {
    const { settings, profile } = this.lookUp(image ?? "");
    const ours = env?.filter(({ name }) => name?.startsWith("KUBEDRILL_")) ?? [];
    if (ours.length === 0) return profile;
    try {
      const own = settingsIn(Object.fromEntries(ours.map(({ name, value }) => [name ?? "", value ?? ""])));
      return parseProfile({ ...settings, ...own });
    } catch (error) {
      throw error instanceof UserError ? refusal(error.message) : error;
    }
  }

  private lookUp(image: string): KnownImage {
    let known = this.known.get(image);
    if (!known) {
      const resolution = requireImage(image, this.cluster);
      const settings = resolution.type === "stand-in" ? resolution.settings : {};
      known = { pulled: pulledWithoutContent(resolution), settings, profile: parseProfile(settings) };
      this.known.set(image, known);
    }
    return known;
  }
}

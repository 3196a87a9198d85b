import { z } from "zod";
import { mirrorProblem } from "#protocol/settings/image-store";

/** `*`, or a host as it begins an image's name. Other names of Docker Hub are left out, as no image keeps them. */
const REGISTRY =
  /^(\*|localhost|(?!(index|registry-1)\.docker\.io$)(?=.*[.:])([\w.-]+|\[[\da-f:]+\])(:\d+)?)$/;

const mirror = z.string({ error: "must be a URL" }).superRefine((text, context) => {
  const message = mirrorProblem(text);
  if (message) context.addIssue({ code: "custom", message });
});

export const registryMirrors = z
  .record(z.string(), z.array(mirror, { error: "must be a list of URLs" }).min(1, "must list a URL"))
  .superRefine((mirrors, context) => {
    const message = 'must be a registry as it begins an image\'s name, such as docker.io or ghcr.io, or "*"';
    for (const key of Object.keys(mirrors))
      if (!REGISTRY.test(key)) context.addIssue({ code: "custom", path: [key], message });
  });

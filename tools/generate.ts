import { fileURLToPath } from "node:url";
import { generateDescriptions } from "./generate-descriptions.ts";
import { generateKubeTypes } from "./generate-kube-types.ts";
import { generateProto } from "./generate-proto.ts";

const inProject = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

generateKubeTypes(inProject("packages/kube/generated/types.ts"));
generateDescriptions(inProject("packages/kube/generated/descriptions.ts"));
await generateProto(inProject("proto"));

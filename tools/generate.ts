import { fileURLToPath } from "node:url";
import { generateKubeTypes } from "./generate-kube-types.ts";
import { generateProto } from "./generate-proto.ts";

const inProject = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

generateKubeTypes(inProject("packages/kube/generated/types.ts"));
await generateProto(inProject("proto"));

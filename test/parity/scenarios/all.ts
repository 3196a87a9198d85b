import access from "./access.ts";
import aggregation from "./aggregation.ts";
import api from "./api.ts";
import autoscaling from "./autoscaling.ts";
import cel from "./cel.ts";
import daemonSets from "./daemon-sets.ts";
import garbage from "./garbage.ts";
import images from "./images.ts";
import jobs from "./jobs.ts";
import limits from "./limits.ts";
import nodes from "./nodes.ts";
import podAdmission from "./pod-admission.ts";
import pods from "./pods.ts";
import policy from "./policy.ts";
import rollouts from "./rollouts.ts";
import scheduling from "./scheduling.ts";
import security from "./security.ts";
import services from "./services.ts";
import statefulSets from "./stateful-sets.ts";
import webhooks from "./webhooks.ts";

const AREAS = {
  api,
  access,
  autoscaling,
  jobs,
  rollouts,
  "stateful-sets": statefulSets,
  "daemon-sets": daemonSets,
  garbage,
  policy,
  scheduling,
  services,
  pods,
  security,
  images,
  limits,
  nodes,
  webhooks,
  cel,
  "pod-admission": podAdmission,
  aggregation,
};

export const SCENARIOS = Object.entries(AREAS).flatMap(([area, scenarios]) =>
  scenarios.map((scenario) => ({ ...scenario, area, id: `${area}: ${scenario.name}` })),
);

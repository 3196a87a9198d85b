import { setDeploymentDefaults as setCorrectDefaults } from "../../../services/api-server/kinds/workloads/defaults.ts";

export * from "../../../services/api-server/kinds/workloads/defaults.ts";

export function setDeploymentDefaults(deployment) {
  deployment.spec.progressDeadlineSeconds ??= 601;
  setCorrectDefaults(deployment);
}

import { admissionPolicyRules, policyBindingRules } from "./admissionregistration/admission-policy.ts";
import { webhookRules } from "./admissionregistration/webhook-configuration.ts";
import { definitionRules } from "./apiextensions/definition.ts";
import { autoscalerRules } from "./autoscaling/autoscaler.ts";
import { cronJobRules } from "./batch/cron-job.ts";
import { jobRules } from "./batch/job.ts";
import { apiServiceRules } from "./cluster/api-service.ts";
import { componentStatusRules } from "./cluster/component-status.ts";
import { eventRules } from "./cluster/event.ts";
import { leaseRules } from "./cluster/lease.ts";
import { namespaceRules } from "./cluster/namespace.ts";
import { nodeRules } from "./cluster/node.ts";
import { roleBindingRules, roleRules, serviceAccountRules } from "./config/access.ts";
import { configMapRules, secretRules } from "./config/data.ts";
import {
  csiDriverRules,
  csiRules,
  deviceRules,
  flowControlRules,
  ipAddressRules,
  serviceCidrRules,
  signingRequestRules,
  volumeAttributesClassRules,
} from "./config/extensions.ts";
import type { KindRules } from "./kind-rules.ts";
import { endpointSliceRules, endpointsRules } from "./networking/endpoints.ts";
import { ingressClassRules, ingressRules } from "./networking/ingress.ts";
import { networkPolicyRules } from "./networking/network-policy.ts";
import { serviceRules } from "./networking/service.ts";
import { bindingRules, podRules, podTemplateRules } from "./pods/pod.ts";
import { disruptionBudgetRules } from "./policy/disruption-budget.ts";
import { limitRangeRules } from "./policy/limit-range.ts";
import { priorityClassRules } from "./policy/priority-class.ts";
import { resourceQuotaRules } from "./policy/resource-quota.ts";
import { runtimeClassRules } from "./policy/runtime-class.ts";
import { claimRules } from "./storage/claim.ts";
import { storageClassRules } from "./storage/storage-class.ts";
import { volumeRules } from "./storage/volume.ts";
import { controllerRevisionRules } from "./workloads/controller-revision.ts";
import { daemonSetRules } from "./workloads/daemon-set.ts";
import { deploymentRules } from "./workloads/deployment.ts";
import { replicaSetRules, replicationControllerRules } from "./workloads/replica-set.ts";
import { statefulSetRules } from "./workloads/stateful-set.ts";

/** The rules, by resource id. Only that id ties each entry to objects of its own type. */
const BY_RESOURCE: Readonly<Record<string, object>> = {
  bindings: bindingRules,
  componentstatuses: componentStatusRules,
  configmaps: configMapRules,
  endpoints: endpointsRules,
  events: eventRules,
  limitranges: limitRangeRules,
  namespaces: namespaceRules,
  nodes: nodeRules,
  persistentvolumeclaims: claimRules,
  persistentvolumes: volumeRules,
  pods: podRules,
  podtemplates: podTemplateRules,
  replicationcontrollers: replicationControllerRules,
  resourcequotas: resourceQuotaRules,
  secrets: secretRules,
  serviceaccounts: serviceAccountRules,
  services: serviceRules,
  "mutatingwebhookconfigurations.admissionregistration.k8s.io": webhookRules,
  "validatingwebhookconfigurations.admissionregistration.k8s.io": webhookRules,
  "validatingadmissionpolicies.admissionregistration.k8s.io": admissionPolicyRules,
  "validatingadmissionpolicybindings.admissionregistration.k8s.io": policyBindingRules,
  "customresourcedefinitions.apiextensions.k8s.io": definitionRules,
  "apiservices.apiregistration.k8s.io": apiServiceRules,
  "controllerrevisions.apps": controllerRevisionRules,
  "daemonsets.apps": daemonSetRules,
  "deployments.apps": deploymentRules,
  "replicasets.apps": replicaSetRules,
  "statefulsets.apps": statefulSetRules,
  "horizontalpodautoscalers.autoscaling": autoscalerRules,
  "cronjobs.batch": cronJobRules,
  "jobs.batch": jobRules,
  "certificatesigningrequests.certificates.k8s.io": signingRequestRules,
  "leases.coordination.k8s.io": leaseRules,
  "endpointslices.discovery.k8s.io": endpointSliceRules,
  "flowschemas.flowcontrol.apiserver.k8s.io": flowControlRules,
  "prioritylevelconfigurations.flowcontrol.apiserver.k8s.io": flowControlRules,
  "ingressclasses.networking.k8s.io": ingressClassRules,
  "ingresses.networking.k8s.io": ingressRules,
  "ipaddresses.networking.k8s.io": ipAddressRules,
  "networkpolicies.networking.k8s.io": networkPolicyRules,
  "servicecidrs.networking.k8s.io": serviceCidrRules,
  "runtimeclasses.node.k8s.io": runtimeClassRules,
  "poddisruptionbudgets.policy": disruptionBudgetRules,
  "clusterrolebindings.rbac.authorization.k8s.io": roleBindingRules,
  "clusterroles.rbac.authorization.k8s.io": roleRules,
  "rolebindings.rbac.authorization.k8s.io": roleBindingRules,
  "roles.rbac.authorization.k8s.io": roleRules,
  "deviceclasses.resource.k8s.io": deviceRules,
  "resourceclaims.resource.k8s.io": deviceRules,
  "resourceclaimtemplates.resource.k8s.io": deviceRules,
  "resourceslices.resource.k8s.io": deviceRules,
  "priorityclasses.scheduling.k8s.io": priorityClassRules,
  "csidrivers.storage.k8s.io": csiDriverRules,
  "csinodes.storage.k8s.io": csiRules,
  "csistoragecapacities.storage.k8s.io": csiRules,
  "storageclasses.storage.k8s.io": storageClassRules,
  "volumeattributesclasses.storage.k8s.io": volumeAttributesClassRules,
};

export const RULES_BY_RESOURCE: ReadonlyMap<string, KindRules> = new Map(Object.entries(BY_RESOURCE));

/** Returns the rules of a resource such as `pods` or `deployments.apps`. */
export const rulesFor = (resourceId: string): KindRules | undefined => RULES_BY_RESOURCE.get(resourceId);

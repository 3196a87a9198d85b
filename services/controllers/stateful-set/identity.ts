// The stable identity that an ordinal gives a StatefulSet's pod: its name, its DNS name and its claims' names.
// Upstream: pkg/controller/statefulset/stateful_set_utils.go.
import type { ControllerRevision, Draft, Labels, PersistentVolumeClaim, Pod, StatefulSet } from "#kube/types";
import { REVISION_LABEL } from "#kube/well-known";
import { templateIn } from "../shared/history.ts";
import { podFromTemplate } from "../shared/pod-control.ts";

export const podNameOf = (set: StatefulSet, ordinal: number): string => `${set.metadata.name}-${ordinal}`;

export const claimPrefixOf = (set: StatefulSet, template: PersistentVolumeClaim): string =>
  `${template.metadata.name}-${set.metadata.name}`;

/** The pod's ordinal; undefined if the set would not have given it that name. */
export function ordinalOf(set: StatefulSet, { metadata: { name } }: Pod): number | undefined {
  const ordinal = Number(/-(\d+)$/.exec(name)?.[1] ?? 0);
  return name === podNameOf(set, ordinal) ? ordinal : undefined;
}

export const firstOrdinalOf = ({ spec }: StatefulSet): number => spec.ordinals?.start ?? 0;

export function isWanted(set: StatefulSet, ordinal: number): boolean {
  const position = ordinal - firstOrdinalOf(set);
  return position >= 0 && position < (set.spec.replicas ?? 1);
}

export const identityLabels = (set: StatefulSet, ordinal: number): Labels => ({
  "statefulset.kubernetes.io/pod-name": podNameOf(set, ordinal),
  "apps.kubernetes.io/pod-index": String(ordinal),
});

export function podAt(set: StatefulSet, ordinal: number, revision: ControllerRevision): Draft<Pod> {
  const { metadata, spec = { containers: [] } } = podFromTemplate(set, templateIn(revision));
  const name = podNameOf(set, ordinal);
  const claimed = (set.spec.volumeClaimTemplates ?? []).map((template) => ({
    name: template.metadata.name,
    persistentVolumeClaim: { claimName: `${claimPrefixOf(set, template)}-${ordinal}` },
  }));
  const others = spec.volumes?.filter((volume) => !claimed.some((own) => own.name === volume.name)) ?? [];
  const labels = {
    ...metadata.labels,
    ...identityLabels(set, ordinal),
    [REVISION_LABEL]: revision.metadata.name,
  };
  return {
    metadata: { ...metadata, name, labels },
    spec: { ...spec, hostname: name, subdomain: set.spec.serviceName, volumes: [...claimed, ...others] },
  };
}

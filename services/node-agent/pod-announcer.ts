// While a fault on traffic names pods, the supervisor must know a pod's address before the pod can send a packet.
import type { ObjectCache } from "#component/object-cache";
import type { ServiceDeps } from "#component/service-deps";
import type { Pod } from "#kube/types";

export class PodAnnouncer {
  private isOn = false;

  constructor(private readonly deps: Pick<ServiceDeps, "onLink" | "supervisor" | "log">) {
    deps.onLink(({ announcesPods = false }) => (this.isOn = announcesPods));
  }

  /** Resolves once the faults cover the pod. It costs nothing while there is none. */
  readonly announce = async ({ metadata, spec }: Pod, ip: string | undefined): Promise<void> => {
    if (this.isOn && ip && !spec.hostNetwork) await this.deps.supervisor.announcePod(metadata, ip);
  };

  /** When a fault begins, announces the running pods whose addresses have yet to reach the API. */
  announceUnreported(pods: ObjectCache<Pod>, ipOf: (pod: Pod) => string | undefined): void {
    this.deps.onLink(({ announcesPods }) => {
      if (!announcesPods) return;
      for (const pod of pods.list().filter((each) => ipOf(each) !== each.status.podIP)) {
        this.announce(pod, ipOf(pod)).catch((err: unknown) =>
          this.deps.log.warn({ err }, "cannot announce a pod"),
        );
      }
    });
  }
}

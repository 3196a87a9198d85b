import { KUBERNETES_VERSION } from "#protocol/settings/cluster-config";
import { onLinux, type PackageNames } from "./distribution.ts";
import { runProgram } from "./programs.ts";
import {
  condaForge,
  condaForgeWithLibraries,
  debian,
  debianWithLibraries,
  release,
  type ToolSource,
} from "./sources.ts";

export interface Tool {
  /** Where to fetch the tool from, in order of preference. */
  readonly sources: readonly ToolSource[];
  /** The packages that the user is told to install when every source fails. */
  readonly packages: PackageNames;
  /** The page that the user is sent to when the system has no such package. */
  readonly homePage: string;
  /** The name of the file in the cache, if it differs from the tool's name. */
  readonly cacheName?: string;
  /** Whether a copy found on PATH will do. By default any does. */
  readonly isSuitable?: (path: string) => Promise<boolean>;
}

const OS = process.platform;
const ARCH = process.arch === "x64" ? "amd64" : process.arch;
const NATS_VERSION = "v2.10.22";
const NATS_RELEASE = `https://github.com/nats-io/nats-server/releases/download/${NATS_VERSION}`;
const NATS_ARCHIVE = `nats-server-${NATS_VERSION}-${OS}-${ARCH}`;
const KUBECTL_RELEASE = `https://dl.k8s.io/release/${KUBERNETES_VERSION}/bin/${OS}/${ARCH}/kubectl`;
const HELM_RELEASE = `https://get.helm.sh/helm-v4.2.0-${OS}-${ARCH}.tar.gz`;
const KUSTOMIZE_VERSION = "v5.8.1";
const KUSTOMIZE_RELEASE = `https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2F${KUSTOMIZE_VERSION}`;

const PROMETHEUS_PACKAGES = {
  apt: "prometheus",
  dnf: "golang-github-prometheus",
  zypper: "golang-github-prometheus-prometheus",
  pacman: "prometheus",
  apk: "prometheus",
  brew: "prometheus",
};

const minorOf = (version: string): number => Number(/v1\.(\d+)/.exec(version)?.[1]);

export const TOOLS = {
  "nats-server": {
    sources: [
      debian("nats-server", "nats-server"),
      release({
        url: `${NATS_RELEASE}/${NATS_ARCHIVE}.tar.gz`,
        checksumsUrl: `${NATS_RELEASE}/SHA256SUMS`,
        member: `${NATS_ARCHIVE}/nats-server`,
      }),
    ],
    packages: { ...onLinux("nats-server"), zypper: undefined, brew: "nats-server" },
    homePage: "https://github.com/nats-io/nats-server/releases",
  },
  busybox: {
    sources: [debian("busybox", "busybox")],
    packages: onLinux("busybox"),
    homePage: "https://busybox.net",
    cacheName: "busybox-dynamic",
    // The static build's shell runs its own applets whatever PATH says, so the wrappers for wget and nc would not be
    // used.
    isSuitable: async (path) =>
      (await runProgram([path, "sh", "-c", "PATH=/dev/null; command -v wget || :"])) === "",
  },
  /** The only program of the smallest images that tests build. */
  "busybox-static": {
    sources: [debian("busybox-static", "busybox")],
    packages: { apt: "busybox-static", apk: "busybox-static" },
    homePage: "https://busybox.net",
  },
  crun: {
    sources: [debianWithLibraries("crun", "crun"), condaForgeWithLibraries("crun", "crun")],
    packages: onLinux("crun"),
    homePage: "https://github.com/containers/crun",
  },
  nft: {
    sources: [debianWithLibraries("nftables", "nft")],
    packages: onLinux("nftables"),
    homePage: "https://netfilter.org/projects/nftables/",
  },
  conntrack: {
    sources: [debianWithLibraries("conntrack", "conntrack")],
    packages: { ...onLinux("conntrack-tools"), apt: "conntrack" },
    homePage: "https://conntrack-tools.netfilter.org",
  },
  nginx: {
    sources: [debian("nginx", "nginx")],
    packages: { ...onLinux("nginx"), brew: "nginx" },
    homePage: "https://nginx.org",
  },
  kubectl: {
    sources: [
      condaForge(`kubernetes-client=${KUBERNETES_VERSION.slice(1)}`, "kubectl"),
      release({ url: KUBECTL_RELEASE, checksumsUrl: `${KUBECTL_RELEASE}.sha256` }),
    ],
    packages: {
      dnf: `kubernetes1.${minorOf(KUBERNETES_VERSION)}-client`,
      pacman: "kubectl",
      apk: "kubectl",
      brew: "kubernetes-cli",
    },
    homePage: "https://kubernetes.io/docs/tasks/tools/",
    // kubectl supports a server within one minor version of its own.
    isSuitable: async (path) =>
      Math.abs(minorOf(await runProgram([path, "version", "--client"])) - minorOf(KUBERNETES_VERSION)) <= 1,
  },
  /** The oldest supported kubectl. Its requests differ from the newest's, so tests run both. */
  "kubectl-oldest": {
    sources: [condaForge("kubernetes-client=1.32", "kubectl")],
    packages: {},
    homePage: "https://kubernetes.io/docs/tasks/tools/",
  },
  helm: {
    sources: [
      condaForge("kubernetes-helm=4", "helm"),
      release({ url: HELM_RELEASE, checksumsUrl: `${HELM_RELEASE}.sha256sum`, member: `${OS}-${ARCH}/helm` }),
    ],
    packages: { ...onLinux("helm"), apt: undefined, brew: "helm" },
    homePage: "https://helm.sh",
    isSuitable: async (path) => /^v[34]\./.test(await runProgram([path, "version", "--short"])),
  },
  kustomize: {
    sources: [
      condaForge("kustomize=5", "kustomize"),
      release({
        url: `${KUSTOMIZE_RELEASE}/kustomize_${KUSTOMIZE_VERSION}_${OS}_${ARCH}.tar.gz`,
        checksumsUrl: `${KUSTOMIZE_RELEASE}/checksums.txt`,
        member: "kustomize",
      }),
    ],
    packages: { pacman: "kustomize", apk: "kustomize", brew: "kustomize" },
    homePage: "https://kustomize.io",
    isSuitable: async (path) => (await runProgram([path, "version"])).startsWith("v5."),
  },
  actionlint: {
    sources: [condaForge("actionlint", "actionlint")],
    packages: { pacman: "actionlint", brew: "actionlint" },
    homePage: "https://github.com/rhysd/actionlint",
  },
  k9s: {
    sources: [condaForge("k9s", "k9s")],
    packages: { ...onLinux("k9s"), apt: undefined, brew: "k9s" },
    homePage: "https://k9scli.io",
  },
  prometheus: {
    sources: [debian("prometheus", "prometheus")],
    packages: PROMETHEUS_PACKAGES,
    homePage: "https://prometheus.io/download/",
  },
  /** Debian's build may lack the discovery of Kubernetes. */
  "prometheus-upstream": {
    sources: [condaForge("prometheus", "prometheus")],
    packages: {},
    homePage: "https://prometheus.io/download/",
  },
  k6: {
    sources: [condaForge("k6", "k6")],
    packages: { brew: "k6" },
    homePage: "https://k6.io",
  },
  "redis-server": {
    sources: [condaForgeWithLibraries("redis-server", "redis-server")],
    packages: { apt: "redis-server", brew: "redis" },
    homePage: "https://redis.io",
  },
  traefik: {
    sources: [condaForge("traefik=3", "traefik")],
    packages: { brew: "traefik" },
    homePage: "https://traefik.io",
  },
  "kube-controller-manager": {
    sources: [condaForge(`kubernetes-server=${KUBERNETES_VERSION.slice(1)}`, "kube-controller-manager")],
    packages: {},
    homePage: "https://kubernetes.io/releases/download/",
  },
  promtool: {
    // Debian 13 moved it to a package of its own.
    sources: [debian("promtool", "promtool"), debian("prometheus", "promtool")],
    packages: PROMETHEUS_PACKAGES,
    homePage: "https://prometheus.io/download/",
  },
  // A browser needs many libraries and fonts, so only a package manager can provide it.
  chromium: {
    sources: [],
    packages: { ...onLinux("chromium"), brew: "--cask chromium" },
    homePage: "https://www.chromium.org",
  },
  firefox: {
    sources: [],
    packages: { ...onLinux("firefox"), apt: "firefox-esr", zypper: "MozillaFirefox", brew: "--cask firefox" },
    homePage: "https://www.firefox.com",
  },
  "docker-compose": {
    sources: [condaForge("docker-compose", "docker-compose")],
    packages: { pacman: "docker-compose", brew: "docker-compose" },
    homePage: "https://docs.docker.com/compose/install/",
    // The first version, in Python, refuses a Compose file that has a `name`.
    isSuitable: async (path) => !(await runProgram([path, "version", "--short"])).startsWith("1."),
  },
  "docker-registry": {
    sources: [debian("docker-registry", "docker-registry")],
    packages: { apt: "docker-registry", apk: "docker-registry" },
    homePage: "https://distribution.github.io/distribution/",
  },
  etcdctl: {
    sources: [debian("etcd-client", "etcdctl"), condaForge("etcd", "etcdctl")],
    packages: { apt: "etcd-client", dnf: "etcd", apk: "etcd-ctl", brew: "etcd" },
    homePage: "https://etcd.io",
  },
  etcd: {
    sources: [debian("etcd-server", "etcd"), condaForge("etcd", "etcd")],
    packages: { apt: "etcd-server", dnf: "etcd", apk: "etcd", brew: "etcd" },
    homePage: "https://etcd.io",
  },
} satisfies Record<string, Tool>;

export type ToolName = keyof typeof TOOLS;

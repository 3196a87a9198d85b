import { formatMs } from "#base/amounts";
import { UserError } from "#base/errors";
import { configOf, type ClusterSettings } from "#cluster-file/schema";
import { checkMetric } from "#driver/external-metrics";
import { parseInjection } from "#faults/injections";
import { checkRequest } from "#faults/request";
import { DNS_TARGET, objectTargetOf } from "#faults/targets";
import { nearMissOf } from "#input/near-miss";
import { withLocation, checkAll, mapAll, InputErrors, readBoth, suggestion, validate } from "#input/validate";
import { itemsOf, partOf, type YamlDocument } from "#input/yaml-file";
import { isJsonObject } from "#kube/json";
import { textAt } from "#kube/loose-json";
import { LOAD_TARGET_FORM, loadTargetIn, planLoad } from "#load/plan";
import { headersFor } from "#load/rate-series/prometheus";
import { withoutQuery } from "#load/rate-series/range-query";
import { bodyBytesOf } from "#load/traffic-settings";
import { componentsOn, DESCHEDULER, ELECTED, INGRESS } from "#protocol/names/component-names";
import { HOLLOW_HOST, isAutoscaled } from "#protocol/settings/node-pools";
import type { Redactor } from "#record/redaction/redactor";
import { queryOf } from "#record/redaction/sensitive-values";
import { keyProblems } from "../manifests/manifest-keys.ts";
import { readManifests, type Manifest, type ManifestContext } from "../manifests/manifests.ts";
import { POD_OWNER_KINDS, WORKLOAD_KINDS, type NameResolver } from "../objects/names.ts";
import { checkContainer, checkObject, checkServicePort } from "../objects/object-check.ts";
import { CommandReader } from "./command-steps.ts";
import type { Action, LocatedExpectation, Step } from "./drill.ts";
import { completeExpectation, expectation } from "./expectations.ts";
import { isFaultStep, requestOf, type FaultStep } from "./fault-steps.ts";
import { planQueue } from "./queue-step.ts";
import { DEFAULT_FAST_SPEED, MAX_RUN_MS, stepOutline, STEPS, type WrittenStep } from "./steps.ts";

const WAIT_TIMEOUT_MS = 120_000;
const FAST_WAIT_TIMEOUT_MS = 1_800_000;
const COMPONENTS = [
  ...["api-server", "etcd-store", "nats", "proxy", INGRESS],
  ...ELECTED.flatMap((group) => [group, `${group}/leader`, `${group}/1`, `${group}/2`]),
];

/** Reads a drill's manifests, steps and expectations in order, since each may refer to what earlier ones create. */
export class StepReader {
  readonly workloads = new Set<string>();
  readonly loads = new Set<string>();
  readonly loadsWithSlo = new Set<string>();
  readonly queues = new Set<string>();
  readonly names: NameResolver;
  readonly redactor: Redactor;
  private readonly commands: CommandReader;

  constructor(
    private readonly context: ManifestContext,
    readonly cluster: ClusterSettings,
  ) {
    this.names = context.names;
    this.redactor = context.redactor;
    this.commands = new CommandReader(context, cluster.isolation);
    this.names.objects.addCluster(cluster, configOf("", cluster, "none").nodes);
  }

  manifests(document: YamlDocument): Manifest[] {
    const manifests = readManifests(document, this.context);
    for (const { id, resource } of manifests) {
      if (WORKLOAD_KINDS.includes(resource.kind)) this.workloads.add(this.names.shorten(id));
    }
    return manifests;
  }

  expectations(document: YamlDocument): LocatedExpectation[] {
    return mapAll(itemsOf(document), (item) => {
      const { chosen } = validate(expectation, item, "this expectation");
      const source = item.locate([]);
      return { expectation: withLocation(source, () => completeExpectation(chosen, this)), source };
    });
  }

  step(document: YamlDocument): Step {
    try {
      const { chosen, fix, withoutFix } = validate(stepOutline, document, "this step");
      const source = document.locate([]);
      const action = withLocation(source, () => this.action(chosen, partOf(document, [chosen.type])));
      return { ...action, source, fix, withoutFix };
    } catch (error) {
      this.assumeEffectOf(document.value);
      throw error;
    }
  }

  /** Notes what an invalid step was meant to create, so that later steps get no errors for its absence. */
  private assumeEffectOf(step: unknown): void {
    for (const [key, body] of Object.entries(isJsonObject(step) ? step : {})) {
      const type = nearMissOf(key, Object.keys(STEPS)) ?? key;
      if (type === "apply" || type === "run") this.names.objects.otherWriters = "any";
      if (type === "queue") this.queues.add(textAt(body, "name") ?? "queue");
      if (type === "addNode") this.names.objects.addNode();
      if (type !== "load") continue;
      const name = textAt(body, "name") ?? textAt(body, "target") ?? "load";
      this.loads.add(name);
      this.loadsWithSlo.add(name);
    }
  }

  private action(written: WrittenStep, body: YamlDocument): Action {
    const { names } = this;
    switch (written.type) {
      case "apply":
        return { type: "apply", manifests: this.manifests(body) };
      case "expect":
        return { type: "expect", expected: this.expectations(body) };
      case "load":
        return this.load(written);
      case "queue":
        this.queues.add(written.name);
        return planQueue(written, this.context.base);
      case "run":
        return this.commands.run(written);
      case "exec":
        return this.commands.exec(written);
      case "inject": {
        const { target, container, fault, amount } = written;
        const [, injection] = readBoth(
          () => checkContainer(names, checkObject(names, target, [...WORKLOAD_KINDS, "Pod"]), container),
          () => parseInjection(fault, amount),
        );
        return { ...written, injection };
      }
      case "wait": {
        if ("forMs" in written) return written;
        const { chosen, speed, fastForward = speed !== undefined, timeout } = written.until;
        const timeoutMs = timeout ?? (fastForward ? FAST_WAIT_TIMEOUT_MS : WAIT_TIMEOUT_MS);
        return {
          type: "waitUntil",
          until: completeExpectation(chosen, this),
          timeoutMs,
          speed: fastForward ? (speed ?? DEFAULT_FAST_SPEED) : 1,
        };
      }
      default:
        this.check(written, body);
        return written;
    }
  }

  private check(written: Action, body: YamlDocument): unknown {
    const { names, loads } = this;
    switch (written.type) {
      case "patch": {
        const { id, resource } = names.resolve(written.target);
        if (resource.kind === "Secret") this.redactor.hideSecret(written.with);
        names.objects.addPatch(id, written.with);
        const problems = keyProblems(partOf(body, ["with"]), resource.apiVersion, resource.kind);
        return checkAll(
          () => checkObject(names, written.target),
          () => {
            if (problems.length > 0) throw new InputErrors(problems);
          },
        );
      }
      case "scale": {
        const { id } = checkObject(names, written.target);
        return names.objects.addPatch(id, { spec: { replicas: written.replicas } });
      }
      case "restart":
        return checkObject(names, written.target, WORKLOAD_KINDS);
      case "undo":
        return checkObject(names, written.target, ["Deployment"]);
      case "delete":
        return checkObject(names, written.target, written.pods ? POD_OWNER_KINDS : undefined);
      case "addNode":
        return names.objects.addNode(written.count === 1 ? written.name : undefined);
      case "metric":
        return checkMetric(written);
      case "stopRun":
        return this.commands.checkStop(written.text);
      case "stopLoad":
        if (loads.has(written.text) || (written.text === "all" && loads.size > 0)) return;
        throw new UserError(
          `no load before this is named ${written.text}${suggestion(written.text, [...loads])}`,
        );
      case "cordon":
      case "uncordon":
      case "drain":
        if (!/^node(-of)?\//.test(written.target)) throw new UserError(`${written.target} must be a node`);
        return this.checkTarget(written.target);
      default:
        return isFaultStep(written) && this.checkFault(written);
    }
  }

  private checkFault(step: FaultStep): void {
    for (const target of [step.target, step.from ?? []].flat()) {
      if (objectTargetOf(target)) checkObject(this.names, target);
      else if (target !== DNS_TARGET) this.checkTarget(target);
    }
    checkRequest(requestOf(step, this.names.namespace));
  }

  private checkTarget(target: string): void {
    const owner = /^(?:node|zone)-of\/(.*)/.exec(target)?.[1];
    if (owner !== undefined) {
      checkObject(this.names, owner, [...POD_OWNER_KINDS, "Lease"]);
      return;
    }
    if (this.names.objects.nodesChange && /^(node|node-agent|container-runtime|zone)\/./.test(target)) return;
    const config = configOf("", this.cluster, "none");
    const { nodes } = config;
    const machines = nodes.flatMap(({ name, zone }) => [
      `node/${name}`,
      ...componentsOn(name),
      `zone/${zone}`,
    ]);
    const known = [
      ...new Set([
        ...COMPONENTS,
        ...(this.cluster.descheduler ? [DESCHEDULER] : []),
        ...(isAutoscaled(config) ? ["node-autoscaler"] : []),
        ...machines,
        ...(nodes.some(({ hollow }) => hollow) ? [HOLLOW_HOST] : []),
      ]),
    ];
    if (!known.includes(target))
      throw new UserError(`there is no target ${target}${suggestion(target, known)}`);
    // The timeline shows these names anyway, so they are not secret even if they came from `--set`.
    for (const name of [target, ...target.split("/")]) this.redactor.show(name);
  }

  private load(written: Extract<WrittenStep, { type: "load" }>): Action {
    const { name = written.target, namespace = this.names.namespace } = written;
    const target = loadTargetIn(written.target);
    if (!target) throw new UserError(`the target must be ${LOAD_TARGET_FORM}`);
    for (const { path = "", headers, body } of [{ ...written, ...target }, ...(written.requests ?? [])]) {
      if (written.show) this.redactor.show(queryOf(path));
      else this.redactor.hideRequest({ path, headers, body: bodyBytesOf(body) });
    }
    const endless =
      (written.duration ?? written.series) === undefined && (written.shape ?? "constant") === "constant";
    const { background = endless, slo, scale } = written;
    const query = typeof written.series === "object" ? written.series : undefined;
    if (query) this.redactor.hideRequest({ path: "", headers: headersFor(query) });
    const [plan] = readBoth(
      () => {
        if (endless && !background)
          throw new UserError("a load with no duration can only run in the background");
        const settings = withoutQuery(endless ? { ...written, duration: MAX_RUN_MS } : written);
        const planned = planLoad(target, namespace, settings, this.context.base);
        if ((planned.rates.at(-1)?.atMs ?? 0) <= MAX_RUN_MS) return planned;
        throw new UserError(`a drill's load can last ${formatMs(MAX_RUN_MS)} at most`);
      },
      () => {
        const prefix = written.namespace === undefined ? "" : `${namespace}/`;
        const object = checkObject(this.names, prefix + (target.entry ?? `svc/${target.service}`));
        if (!target.entry) checkServicePort(this.names, object, target.port);
      },
    );
    this.loads.add(name);
    if (slo) this.loadsWithSlo.add(name);
    const rates = query ? [] : plan.rates;
    const load = { name, target: written.target, plan: { ...plan, rates }, background, endless };
    return { type: "load", ...load, slo, query, scale };
  }
}

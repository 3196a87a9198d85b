// Reads the objects of one input: a file, a folder, a chart, a kustomization or standard input.
import { existsSync, readdirSync, statSync, type Dirent } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { z } from "zod";
import { errnoOf, UserError } from "#base/errors";
import { someOf } from "#base/words";
import { readTextFile } from "#input/text-file";
import { validate } from "#input/validate";
import type { YamlDocument } from "#input/yaml-file";
import { isJsonObject } from "#kube/json";
import type { NameResolver } from "../objects/names.ts";
import { writtenObjectsIn, type WrittenObject } from "../objects/written-objects.ts";
import { CHART_FILE } from "../render/chart-copy.ts";
import { defaultReleaseOf, renderChart } from "../render/chart.ts";
import { KUSTOMIZATION_FILES, kustomizationIn } from "../render/kustomization-tree.ts";
import { renderKustomization } from "../render/kustomization.ts";
import { Renderer, type RenderedInput } from "../render/renderer.ts";
import { parseManifests, readStandardInput, STANDARD_INPUT } from "../render/standard-input.ts";
import type { Releases } from "./releases.ts";
import { substitute, type VariableScope } from "./variables.ts";

/** The flags of `check` that say how to render. They apply to every chart, after the chart's own settings. */
export interface RenderFlags {
  readonly values?: readonly string[];
  readonly set?: readonly string[];
  readonly setString?: readonly string[];
  readonly release?: string;
  readonly fetch?: boolean;
}

export interface SourceContext extends VariableScope {
  readonly names: NameResolver;
  /** The folder that relative paths start from. */
  readonly base: string;
  readonly renderer?: Renderer;
  readonly renderFlags?: RenderFlags;
  /** The releases that earlier steps have installed. */
  readonly releases?: Releases;
}

const fetch = z.boolean().optional().describe("Downloads what it needs and the repository lacks");
const values = z.union([z.string(), z.looseObject({})], "must be a file, or a mapping of values");

export const chartSource = z.strictObject({
  chart: z.string().describe("A chart's folder, or its .tgz file"),
  values: z
    .union([z.array(values), values], "must be a file, a mapping of values, or a list of them")
    .optional(),
  set: z.record(z.string(), z.unknown()).optional().describe("Values by path, such as image.tag"),
  release: z.string().optional().describe("By default, the chart's name"),
  namespace: z.string().optional(),
  fetch,
});

export const kustomizationSource = z.strictObject({
  kustomization: z.string().describe("A folder with a kustomization.yaml"),
  fetch,
});

type ChartSource = z.output<typeof chartSource>;

export const pathFrom = (base: string, path: string): string => (isAbsolute(path) ? path : join(base, path));

const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
const isChart = (folder: string): boolean => existsSync(join(folder, CHART_FILE));

/** Whether a value names an input, and is not itself an object to apply. */
export const isSource = (value: unknown): boolean =>
  typeof value === "string" ||
  (isJsonObject(value) && !("kind" in value) && ("chart" in value || "kustomization" in value));

function objectsOf(
  { documents, release, isFromHelm }: RenderedInput,
  context: SourceContext,
  { namespace = context.names.namespace, file }: { readonly namespace?: string; readonly file?: string } = {},
): WrittenObject[] {
  return documents.flatMap((document) =>
    writtenObjectsIn(substitute(document, context), namespace).map((object) => ({
      ...object,
      file,
      isFromHelm,
      release: release === undefined || document.isDefinition ? undefined : `${namespace}/${release}`,
    })),
  );
}

function chartObjects(source: ChartSource, context: SourceContext): WrittenObject[] {
  const { base, names, renderer = new Renderer(), renderFlags: flags = {}, releases } = context;
  const path = pathFrom(base, source.chart);
  const { namespace = names.namespace, set = {} } = source;
  const release = flags.release ?? source.release ?? defaultReleaseOf(path);
  const request = {
    path,
    release,
    namespace,
    isUpgrade: releases?.has(`${namespace}/${release}`) ?? false,
    values: [
      ...[source.values ?? []].flat().map((each) => (typeof each === "string" ? pathFrom(base, each) : each)),
      ...(flags.values ?? []),
    ],
    setFlags: [
      ...Object.entries(set).map(([key, value]) => `--set-json=${key}=${JSON.stringify(value)}`),
      ...(flags.set ?? []).map((text) => `--set=${text}`),
      ...(flags.setString ?? []).map((text) => `--set-string=${text}`),
    ],
    apiVersions: names.apiVersions(),
    mayFetch: Boolean(flags.fetch ?? source.fetch),
  };
  const rendered = renderer.resultOf(request, (remark) => renderChart(request, remark));
  return objectsOf(rendered, context, { namespace });
}

function kustomizationObjects(
  path: string,
  mayFetch: boolean | undefined,
  context: SourceContext,
): WrittenObject[] {
  const { renderer = new Renderer(), renderFlags } = context;
  const request = { path, mayFetch: Boolean(renderFlags?.fetch ?? mayFetch) };
  return objectsOf(
    renderer.resultOf(request, (remark) => renderKustomization(request, remark)),
    context,
  );
}

/** A folder that cannot be listed, as a database's may be, holds nothing that the user meant to check. */
function entriesIn(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    if (errnoOf(error) === "EACCES") return [];
    throw error;
  }
}

const visibleEntriesIn = (folder: string): Dirent[] =>
  entriesIn(folder).filter(({ name }) => !/^(\.|node_modules$)/.test(name));

/** The charts and kustomizations at any depth beneath a folder. Links and hidden folders are not followed. */
function renderedFoldersIn(folder: string): string[] {
  return visibleEntriesIn(folder)
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (isChart(path) || kustomizationIn(path)) return [path];
      return entry.isDirectory() ? renderedFoldersIn(path) : [];
    })
    .sort();
}

const isManifestName = (name: string): boolean =>
  /^[^.].*\.(ya?ml|json)$/i.test(name) && !/\.drill\.ya?ml$/i.test(name);

/** The YAML and JSON files in the subfolders of a plain folder, which naming that folder leaves out. */
export function filesBeneath(folder: string): string[] {
  if (!isFolder(folder) || isChart(folder) || kustomizationIn(folder)) return [];
  return visibleEntriesIn(folder)
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(folder, name))
    .flatMap((inner) => [
      ...entriesIn(inner).flatMap((each) =>
        each.isFile() && isManifestName(each.name) ? join(inner, each.name) : [],
      ),
      ...filesBeneath(inner),
    ]);
}

/** The manifests in a folder. As with kubectl, those are its own files in name order. Drills are left out. */
function filesIn(folder: string): string[] {
  if (basename(resolve(folder)) === "templates" && isChart(join(folder, "..")))
    throw new UserError(`${folder} holds a chart's templates; name the chart, ${join(folder, "..")}`);
  const rendered = renderedFoldersIn(folder);
  if (rendered.length > 0) {
    throw new UserError(
      `${folder} has charts or kustomizations beneath it, so name the ones to use, and any plain files one by one: ${someOf(rendered, 8)}`,
    );
  }
  const files = readdirSync(folder).filter(isManifestName).sort();
  if (files.length === 0) throw new UserError(`${folder} holds no .yaml, .yml or .json file`);
  return files.map((name) => join(folder, name));
}

function objectsAtPath(written: string, context: SourceContext): WrittenObject[] {
  if (written === STANDARD_INPUT.path) {
    const { renderer = new Renderer() } = context;
    return objectsOf(renderer.resultOf(STANDARD_INPUT, readStandardInput), context);
  }
  const path = pathFrom(context.base, written);
  if (basename(path) === CHART_FILE) return chartObjects({ chart: dirname(written) }, context);
  if (KUSTOMIZATION_FILES.includes(basename(path)))
    return kustomizationObjects(dirname(path), false, context);
  const kustomization = isFolder(path) ? kustomizationIn(path) : undefined;
  if (kustomization && isChart(path))
    throw new UserError(
      `${path} is both a chart and a kustomization; name ${join(path, CHART_FILE)} or ${kustomization}`,
    );
  if (kustomization) return kustomizationObjects(path, false, context);
  if (path.endsWith(".tgz") || isChart(path)) return chartObjects({ chart: written }, context);
  return (isFolder(path) ? filesIn(path) : [path]).flatMap((file) =>
    objectsOf(parseManifests(readTextFile(file), file), context, { file }),
  );
}

/** The path of the file or folder that a source names. */
export const pathOfSource = (value: unknown): string =>
  String(isJsonObject(value) ? (value.chart ?? value.kustomization) : value);

/** Reads the objects of a value for which `isSource` holds. */
export function objectsOfSource(source: YamlDocument, context: SourceContext): WrittenObject[] {
  const { value } = source;
  let objects: WrittenObject[];
  if (typeof value === "string") objects = objectsAtPath(value, context);
  else if (isJsonObject(value) && "chart" in value)
    objects = chartObjects(validate(chartSource, source), context);
  else {
    const { kustomization, fetch: mayFetch } = validate(kustomizationSource, source);
    objects = kustomizationObjects(pathFrom(context.base, kustomization), mayFetch, context);
  }
  if (objects.length > 0) return objects;
  const path = pathOfSource(value);
  throw new UserError(`${path === STANDARD_INPUT.path ? "standard input" : path} holds no Kubernetes object`);
}

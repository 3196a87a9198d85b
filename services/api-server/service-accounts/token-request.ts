// Serves `serviceaccounts/token`. Upstream: pkg/registry/core/serviceaccount/storage/token.go.
import type { ComponentDeps } from "#base/component-deps";
import { formatTimestamp } from "#base/time";
import { keyFor } from "#kube/meta";
import { groupOf, nodes, pods, secrets, serviceAccounts, type Resource } from "#kube/resources";
import { usernameOf, type AccountName } from "#kube/service-accounts";
import type { BoundObjectReference, Pod, TokenRequestSpec } from "#kube/types";
import { structOfKind } from "../codec/struct.ts";
import { decodeFor } from "../core/input.ts";
import type { Review } from "../core/request.ts";
import { badRequest, conflict, invalidObject, notFound } from "../errors/api-errors.ts";
import { invalid } from "../errors/field-errors.ts";
import { ISSUER, type BoundClaims, type Lookup } from "./claims.ts";
import type { ServiceAccountTokens } from "./tokens.ts";

const TYPE = { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest" };
const DEFAULT_SECONDS = 3600;
const MIN_SECONDS = 600;
/** The lifetime that admission asks for. Such a token is good for a year, since old clients never read it again. */
const EXTENDED = { askedSeconds: 3607, seconds: 365 * 86_400 };
const BINDABLE: readonly Resource[] = [pods, secrets, nodes];

type Bindings = Pick<BoundClaims["kubernetes.io"], "node" | "pod" | "secret">;

function bindingsOf(ref: BoundObjectReference, account: AccountName, lookup: Lookup): Bindings {
  const { apiVersion = "", kind = "", name = "" } = ref;
  const resource = BINDABLE.find((each) => each.kind === kind && !groupOf(apiVersion));
  if (!resource) {
    const groupVersion = apiVersion.includes("/") ? apiVersion : `/${apiVersion}`;
    throw badRequest(`cannot bind token to object of type ${groupVersion}, Kind=${kind}`);
  }
  const object = lookup(
    resource,
    resource.namespaced ? keyFor({ namespace: account.namespace, name }) : name,
  );
  if (!object) throw notFound(resource, name);
  const { spec } = resource === pods ? (object as Pod) : { spec: undefined };
  if (spec && spec.serviceAccountName !== account.name) {
    throw badRequest(
      `cannot bind token for serviceaccount "${account.name}" to pod running with different serviceaccount name.`,
    );
  }
  const { uid } = object.metadata;
  if (ref.uid && ref.uid !== uid) {
    const why = `the UID in the bound object reference (${ref.uid}) does not match the UID in record. The object might have been deleted and then recreated`;
    throw conflict({ ...resource, id: kind }, name, why);
  }
  const node = spec?.nodeName
    ? { name: spec.nodeName, uid: lookup(nodes, spec.nodeName)?.metadata.uid }
    : undefined;
  return { node, [kind.toLowerCase()]: { name, uid } };
}

function checkLifetime(seconds: number): void {
  if (seconds >= MIN_SECONDS && seconds <= 2 ** 32) return;
  const limit = seconds < MIN_SECONDS ? "less than 10 minutes" : "larger than 2^32 seconds";
  throw invalidObject(TYPE, "", [
    invalid("spec.expirationSeconds", seconds, `may not specify a duration ${limit}`),
  ]);
}

/** A token's lifetime is real time at any speed, since its holder and outside verifiers read the wall clock. */
export const tokenRequest =
  (tokens: ServiceAccountTokens, { clock, random }: Pick<ComponentDeps, "clock" | "random">): Review =>
  (request) => {
    const { namespace, name, body } = request;
    const type = { struct: structOfKind(TYPE.apiVersion, TYPE.kind), ...TYPE };
    const asked = decodeFor(request, type, body ?? {}).object.spec as Partial<TokenRequestSpec>;
    const { uid } = tokens.lookup(serviceAccounts, keyFor(request))?.metadata ?? {};
    if (!uid) throw notFound(serviceAccounts, name);
    const { expirationSeconds = DEFAULT_SECONDS, boundObjectRef = null } = asked;
    const audiences = asked.audiences?.length ? asked.audiences : [ISSUER];
    checkLifetime(expirationSeconds);
    const bindings = boundObjectRef ? bindingsOf(boundObjectRef, { namespace, name }, tokens.lookup) : {};

    const now = clock.now();
    const issued = Math.floor(now.epochMs / 1000);
    const expiry = issued + expirationSeconds;
    const isExtended =
      expirationSeconds === EXTENDED.askedSeconds &&
      bindings.pod &&
      audiences.every((each) => each === ISSUER);
    const warnafter = isExtended ? expiry : undefined;
    const claims: BoundClaims = {
      aud: audiences,
      exp: isExtended ? issued + EXTENDED.seconds : expiry,
      iat: issued,
      iss: ISSUER,
      jti: random.uuid(),
      "kubernetes.io": { namespace, ...bindings, serviceaccount: { name, uid }, warnafter },
      nbf: issued,
      sub: usernameOf(request),
    };
    return {
      apiVersion: TYPE.apiVersion,
      kind: TYPE.kind,
      metadata: { name, namespace, uid, creationTimestamp: now.timestamp },
      spec: { audiences, expirationSeconds, boundObjectRef },
      status: {
        token: request.dryRun ? "" : tokens.key.sign(claims),
        expirationTimestamp: formatTimestamp(expiry * 1000),
      },
    };
  };

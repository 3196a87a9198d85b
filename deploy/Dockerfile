# From the top of a checkout: docker build -f deploy/Dockerfile -t kubedrill .

# Any Debian image with Node 22.3 or later and npm.
ARG NODE_IMAGE=docker.io/library/node:22-bookworm-slim
ARG KUBECTL_IMAGE=registry.k8s.io/kubectl:v1.34.3

FROM ${KUBECTL_IMAGE} AS kubectl

FROM ${NODE_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm pack --loglevel warn && npm install --global --prefix /installed --ignore-scripts ./kubedrill-*.tgz
# kubedrill fetches the releases that it pins, and checks their sums. These name programs to take in their place.
ARG KUBEDRILL_HELM
ARG KUBEDRILL_KUSTOMIZE
RUN for tool in helm kustomize; do \
      path=$(node_modules/.bin/tsx tools/provide.ts $tool) && install "$path" /installed/bin/$tool || exit 1; \
    done

FROM ${NODE_IMAGE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
      busybox ca-certificates conntrack crun iproute2 mount nats-server nftables tini uidmap \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 1000 -g 1000 /state /work
# newuidmap gives a range of ids only to a user who has an account.
RUN (getent passwd 1000 || useradd --uid 1000 --user-group --create-home kubedrill) \
    && echo "$(id -nu 1000):100000:65536" | tee /etc/subuid /etc/subgid
COPY --from=kubectl /bin/kubectl /usr/local/bin/
COPY --from=build /installed /usr/local
COPY deploy/entrypoint /usr/local/bin/entrypoint
# Any `--user` can write there.
ENV KUBEDRILL_HOME=/tmp/kubedrill XDG_CACHE_HOME=/tmp/cache
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["tini", "--", "entrypoint"]
CMD ["up"]

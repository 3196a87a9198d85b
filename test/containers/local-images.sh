# shellcheck shell=bash
# Stand-ins for the public images, made of Debian's and conda-forge's programs. Sourced by `with-podman`.

AUTHORITIES=/etc/ssl/certs/ca-certificates.crt

provide() { (cd "$PROJECT" && node_modules/.bin/tsx tools/provide.ts "$@"); }

# Lays out in $WORK/roots/NAME one program, at /bin, and the libraries that it loads.
program_root() {
  local root=$WORK/roots/$1 program library
  program=$(provide "$1")
  install -D "$program" "$root/bin/$1"
  for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*'); do install -D "$library" "$root$library"; done
}

# Debian with this machine's Node, npm, package sources and certificate authorities.
node_root() {
  local root=$WORK/roots/node
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u |
    mmdebstrap --quiet --variant=apt "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$root" -
  install "$(node -p process.execPath)" "$root/usr/local/bin/node"
  cp -r "$(realpath "$(command -v npm)" | sed 's|/bin/npm-cli.js$||')" "$root/usr/local/lib/npm"
  ln -s ../lib/npm/bin/npm-cli.js "$root/usr/local/bin/npm"
  install -D -m 644 $AUTHORITIES "$root$AUTHORITIES"
}

fetch_for_images() {
  local name
  make -C "$PROJECT" --silent build
  # The tests run these once the network is gone.
  provide busybox docker-compose >/dev/null
  for name in etcd kubectl nats-server prometheus; do program_root $name; done
  for name in helm kustomize; do install -D "$(provide $name)" "$WORK/tools/$name"; done
  node_root
}

import_root() {
  tar -C "$WORK/roots/$1" -c . | podman import --quiet "${@:2}" - "localhost/$1" >/dev/null
}

build_images() {
  local name
  for name in etcd kubectl nats-server prometheus; do
    import_root $name --change "ENTRYPOINT [\"/bin/$name\"]" --change "ENV PATH=/bin"
  done
  import_root node --change "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" \
    --change "ENV NODE_EXTRA_CA_CERTS=$AUTHORITIES"
  echo "Building deploy/Dockerfile."
  podman build --pull-never --network host --layers=false --tag localhost/kubedrill --file "$PROJECT/deploy/Dockerfile" \
    --volume "$WORK/tools:/mnt:ro" --build-arg KUBEDRILL_HELM=/mnt/helm --build-arg KUBEDRILL_KUSTOMIZE=/mnt/kustomize \
    --build-arg NODE_IMAGE=localhost/node --build-arg KUBECTL_IMAGE=localhost/kubectl "$PROJECT" >"$WORK/build.log" 2>&1 ||
    { cat "$WORK/build.log" >&2 && return 1; }
  export ETCD_IMAGE=localhost/etcd NATS_IMAGE=localhost/nats-server
  export PROMETHEUS_IMAGE=localhost/prometheus KUBEDRILL_IMAGE=localhost/kubedrill
}

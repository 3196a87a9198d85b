// Images that are built as the official ones are: the same users, entrypoints, paths, variables and stop signals.
import { readFileSync } from "node:fs";
import { provideTool } from "#toolbox/provide";
import { run } from "../programs.ts";
import type { TestImage } from "./archives.ts";
import { busyboxLayer } from "./busybox.ts";
import { debianLayers } from "./debian-layer.ts";
import type { TarEntry } from "./tar.ts";

const PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

const program = (path, content): TarEntry => ({ path, content, mode: 0o755 });
const symlink = (path, target): TarEntry => ({ path, type: "symlink", target });

const accounts = (name, id, home): TarEntry[] => [
  {
    path: "etc/passwd",
    content: `root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n${name}:x:${id}:${id}::${home}:/bin/sh\n`,
  },
  { path: "etc/group", content: `root:x:0:\nnogroup:x:65534:\n${name}:x:${id}:\n` },
];

const NGINX_CONF = `user nginx;
worker_processes 1;
error_log /var/log/nginx/error.log notice;
pid /run/nginx.pid;
events {}
http {
  access_log /var/log/nginx/access.log;
  ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path /var/cache/nginx/${name};`).join("\n  ")}
  include /etc/nginx/conf.d/*.conf;
}
`;

/** The master runs as root, gives its folders to `nginx`, logs through links to /dev/stdout, and stops on SIGQUIT. */
export async function nginxImage(name = "nginx:1.27"): Promise<TestImage> {
  const nginx = await provideTool("nginx");
  const libraries = (await run("ldd", [nginx]))
    .match(/\/\S+/g)
    .map((path) => program(path, readFileSync(path)));
  const files = [
    ...accounts("nginx", 101, "/nonexistent"),
    { path: "run/" },
    { path: "var/cache/nginx/" },
    symlink("var/log/nginx/access.log", "/dev/stdout"),
    symlink("var/log/nginx/error.log", "/dev/stderr"),
    { path: "etc/nginx/nginx.conf", content: NGINX_CONF },
    { path: "etc/nginx/conf.d/default.conf", content: "server { listen 80; root /usr/share/nginx/html; }\n" },
    { path: "usr/share/nginx/html/index.html", content: "Welcome to nginx!" },
    program("docker-entrypoint.sh", '#!/bin/sh\nset -e\necho "$0: ready for start up"\nexec "$@"\n'),
  ];
  return {
    name,
    layers: [await busyboxLayer(), [program("usr/sbin/nginx", readFileSync(nginx)), ...libraries], files],
    config: {
      Env: [PATH],
      Entrypoint: ["/docker-entrypoint.sh"],
      Cmd: ["nginx", "-g", "daemon off;"],
      StopSignal: "SIGQUIT",
    },
  };
}

/** One static program that serves `page` on port 8080, as the user 65532. There is no shell, and no other program. */
export async function distrolessImage(name: string, page = "distroless"): Promise<TestImage> {
  const base = [...accounts("nonroot", 65532, "/home/nonroot"), { path: "tmp/", mode: 0o1777 }];
  return {
    name,
    layers: [
      [...base, program("httpd", readFileSync(await provideTool("busybox-static")))],
      [{ path: "www/index.html", content: page }],
    ],
    config: {
      Env: [PATH],
      User: "65532:65532",
      WorkingDir: "/www",
      Entrypoint: ["/httpd", "-f", "-p", "8080"],
    },
  };
}

const REDIS_ENTRYPOINT = `#!/bin/sh
set -e
case $1 in -* | *.conf) set -- redis-server "$@" ;; esac
if [ "$1" = redis-server ] && [ "$(id -u)" = 0 ]; then
  find . ! -user redis -exec chown redis {} +
  exec gosu redis "$0" "$@"
fi
exec "$@"
`;

export const redisImage = async (name = "redis:7"): Promise<TestImage> => ({
  name,
  layers: [
    ...(await debianLayers("redis-tools")),
    [
      ...accounts("redis", 999, "/home/redis"),
      { path: "data/", uid: 999, gid: 999 },
      symlink("usr/local/bin/redis-server", "/usr/bin/redis-check-rdb"),
      program("usr/local/bin/docker-entrypoint.sh", REDIS_ENTRYPOINT),
    ],
  ],
  config: {
    Env: [PATH],
    WorkingDir: "/data",
    Volumes: { "/data": {} },
    Entrypoint: ["docker-entrypoint.sh"],
    Cmd: ["redis-server"],
  },
});

const POSTGRES_ENTRYPOINT = `#!/usr/bin/env bash
set -Eeo pipefail
if [[ $1 == -* ]]; then set -- postgres "$@"; fi
if [[ $1 == postgres ]]; then
  mkdir -p "$PGDATA"
  chmod 00700 "$PGDATA" || :
  if [[ $(id -u) == 0 ]]; then
    find "$PGDATA" /var/run/postgresql ! -user postgres -exec chown postgres {} +
    exec gosu postgres "$BASH_SOURCE" "$@"
  fi
  if [[ ! -s $PGDATA/PG_VERSION ]]; then
    initdb --username=postgres --pwfile=<(echo "\${POSTGRES_PASSWORD:?}")
    echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
    echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
  fi
fi
exec "$@"
`;

export async function postgresImage(name = "postgres:17"): Promise<TestImage> {
  const version = /postgresql-(\d+)/.exec(await run("apt-cache", ["depends", "postgresql"]))[1];
  const owned = { uid: 999, gid: 999 };
  return {
    name,
    layers: [
      ...(await debianLayers(`postgresql-${version}`)),
      [
        ...accounts("postgres", 999, "/var/lib/postgresql"),
        symlink("var/run", "/run"),
        { path: "run/postgresql/", mode: 0o3777, ...owned },
        { path: "var/lib/postgresql/", mode: 0o1777, ...owned },
        { path: "var/lib/postgresql/data/", mode: 0o1777, ...owned },
        program("usr/local/bin/docker-entrypoint.sh", POSTGRES_ENTRYPOINT),
      ],
    ],
    config: {
      Env: [
        PATH.replace("=", `=/usr/lib/postgresql/${version}/bin:`),
        "LANG=C.UTF-8",
        "PGDATA=/var/lib/postgresql/data",
      ],
      Volumes: { "/var/lib/postgresql/data": {} },
      Entrypoint: ["docker-entrypoint.sh"],
      Cmd: ["postgres"],
      StopSignal: "SIGINT",
    },
  };
}

/** A JRE with `java` on its PATH, and `files` on top. Debian's can run a program from its source file. */
export async function jreImage(
  name = "eclipse-temurin:17-jre",
  files: TarEntry[] = [],
  config = {},
): Promise<TestImage> {
  const version = /openjdk-(\d+)-jre-headless/.exec(
    await run("apt-cache", ["depends", "default-jre-headless"]),
  )[1];
  const home = `/usr/lib/jvm/java-${version}-openjdk-${(await run("dpkg", ["--print-architecture"])).trim()}`;
  return {
    name,
    layers: [
      ...(await debianLayers(`openjdk-${version}-jre-headless`)),
      [...accounts("ubuntu", 1000, "/home/ubuntu"), ...files],
    ],
    config: {
      Env: [PATH.replace("=", `=${home}/bin:`), `JAVA_HOME=${home}`],
      Cmd: ["java", "-version"],
      ...config,
    },
  };
}

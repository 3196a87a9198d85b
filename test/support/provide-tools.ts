// Runs before each file of tests on real clusters, so that no command under test has to download anything.
import { provideTool } from "#toolbox/provide";

for (const name of ["kubectl", "nats-server", "busybox", "crun", "nft", "conntrack", "etcdctl"])
  await provideTool(name);

// With this set, every Node process spends about 50 ms on reading certificates. This process has read them already.
delete process.env.NODE_EXTRA_CA_CERTS;

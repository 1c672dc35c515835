import { once } from "node:events";
import { createServer } from "node:http";
import type { TestProject } from "vitest/node";
import { type JavaHdfs, startJavaHdfs } from "./java-hdfs.ts";

/**
 * Keeps the shared cluster in Vitest's own process, which outlives the workers. They ask for it over
 * loopback, so a run that never asks starts no JVM.
 */
export default async function offerSharedHdfs(project: TestProject) {
  let cluster: Promise<JavaHdfs> | undefined;
  const server = createServer((_, response) => {
    cluster ??= startJavaHdfs({ dataNodes: 3 });
    cluster.then(
      ({ location }) => response.end(JSON.stringify(location)),
      (error) => response.writeHead(500).end(error.message),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  project.provide("sharedHdfsPort", server.address().port);

  return async () => {
    server.close();
    const started = await cluster?.catch(() => undefined);
    await started?.stop();
  };
}

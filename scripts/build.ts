/** Generates the protobuf codecs and the WebAssembly kernels, then bundles each entry point into `dist/`. */
import { rm } from "node:fs/promises";
import { type BuildOptions, build } from "esbuild";
import { buildCommands } from "./build-commands.ts";
import { buildKafkaLibrary } from "./build-kafka-library.ts";
import { generateKernels } from "./generate-kernels.ts";
import { generateProtobuf } from "./generate-protobuf.ts";

await generateKernels();
generateProtobuf("src");

const common: BuildOptions = {
  bundle: true,
  packages: "external",
  external: ["#kafka-library"],
  platform: "node",
  format: "esm",
  target: "node20.19",
  logLevel: "warning",
};

await rm("dist/chunks", { recursive: true, force: true });
await build({
  ...common,
  entryPoints: ["src/**/index.ts", "src/ipc/protobuf-es.ts"],
  outbase: "src",
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  splitting: true,
});

// A worker shares no module with its parent, and one file loads sooner than thirty. The WebHDFS server has the whole
// HDFS client in it, so it is left out of that file, and a cluster with an HTTP port has a worker of its own.
await build({
  ...common,
  entryPoints: ["src/cluster/worker.ts"],
  outfile: "dist/cluster/worker.js",
  external: ["*/webhdfs/server.ts"],
});
await build({
  ...common,
  entryPoints: { "http-worker": "src/cluster/worker.ts" },
  outdir: "dist/cluster",
  chunkNames: "../chunks/worker-[name]-[hash]",
  splitting: true,
});
await build({
  ...common,
  entryPoints: {
    log: "src/flume/loggers/worker.ts",
    bzip2: "src/formats/codecs/bzip2-worker.ts",
    parquet: "src/agent/sinks/files/formats/parquet/worker.ts",
  },
  outdir: "dist/workers",
});

await buildKafkaLibrary(common);
await buildCommands(common);

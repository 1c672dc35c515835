/**
 * `@platformatic/kafka` asks for Node 22, installs 15 MB and takes a second to load. The parts that howdah uses need
 * none of that, so they are bundled into one small file that runs on Node 20, and users do not install the package.
 */
import { writeFile } from "node:fs/promises";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { licenceOf } from "./build-commands.ts";

/** Only the high-level clients validate their options, but each module's top level prepares for that. */
const NO_VALIDATION = "export class Ajv2020 { addKeyword() {} compile() {} }";

const WITH_RESOLVERS = `function withResolvers() {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
}`;

const leaveOutUnused: Plugin = {
  name: "leave out unused modules",
  setup({ onResolve, onLoad, resolve }) {
    onResolve({ filter: /^ajv\/dist\/2020/ }, ({ path }) => ({ path, namespace: "no-validation" }));
    onLoad({ filter: /./, namespace: "no-validation" }, () => ({ contents: NO_VALIDATION }));
    onResolve({ filter: /^\..*\.js$/ }, async ({ path, pluginData: isAsking, kind, resolveDir }) =>
      isAsking
        ? undefined
        : { ...(await resolve(path, { kind, resolveDir, pluginData: true })), sideEffects: false },
    );
  },
};

export async function buildKafkaLibrary(common: BuildOptions): Promise<void> {
  const { metafile } = await build({
    ...common,
    entryPoints: ["src/agent/kafka/library.ts"],
    outfile: "dist/kafka/library.cjs",
    format: "cjs",
    packages: "bundle",
    define: { "Promise.withResolvers": "withResolvers" },
    banner: { js: `// The licences of the libraries in this file are in LICENSES.txt.\n${WITH_RESOLVERS}` },
    plugins: [leaveOutUnused],
    metafile: true,
  });
  const files = Object.values(metafile.outputs).flatMap(({ inputs }) =>
    Object.keys(inputs).filter((file) => inputs[file].bytesInOutput > 0),
  );
  const libraries = new Set(
    files.flatMap((file) => /.*node_modules\/((@[^/]+\/)?[^/]+)/.exec(file)?.[1] ?? []),
  );
  await writeFile("dist/kafka/LICENSES.txt", (await Promise.all([...libraries].map(licenceOf))).join("\n\n"));
}

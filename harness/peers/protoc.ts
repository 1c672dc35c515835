import { chmod, readdir, readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { run } from "../process.ts";
import { cachedFolder } from "./cache.ts";
import { runTool } from "./tools.ts";

const system = process.platform === "darwin" ? "osx" : "linux";
const processor = process.arch === "arm64" ? "aarch_64" : "x86_64";
/** The release of protobuf that Hadoop 3.5 carries. */
const PROTOC = `com.google.protobuf:protoc:3.25.5:exe:${system}-${processor}`;

async function protoc(): Promise<string> {
  const folder = await cachedFolder({ name: "protoc", inputs: PROTOC, lock: "maven" }, async (draft) => {
    await runTool("mvn", [
      ...["--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"],
      ...[`-Dartifact=${PROTOC}`, `-DoutputDirectory=${draft}`],
    ]);
  });
  const program = join(folder, (await readdir(folder))[0]);
  await chmod(program, 0o755);
  return program;
}

/** Generates Java sources from a `.proto` file, for Hadoop's renamed copy of protobuf. Gives their paths. */
export async function javaSourcesOf(proto: string): Promise<string[]> {
  const sourcesIn = async (folder: string) =>
    (await readdir(folder, { recursive: true }))
      .filter((file) => file.endsWith(".java"))
      .map((file) => join(folder, file));

  const inputs = [PROTOC, await readFile(proto, "utf8")];
  const folder = await cachedFolder({ name: basename(proto), inputs }, async (draft) => {
    const { code, stderr } = await run(await protoc(), [`-I${dirname(proto)}`, `--java_out=${draft}`, proto]);
    if (code !== 0) throw new Error(`protoc failed:\n${stderr}`);
    for (const file of await sourcesIn(draft)) {
      const text = await readFile(file, "utf8");
      await writeFile(file, text.replaceAll("com.google.protobuf", "org.apache.hadoop.thirdparty.protobuf"));
    }
  });
  return sourcesIn(folder);
}

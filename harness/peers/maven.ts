import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cachedFolder } from "./cache.ts";
import { type Peer, type PeerName, peers } from "./peers.ts";
import { runTool } from "./tools.ts";

const COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies";

/** The paths of a peer's jars, which Maven fetches on first use. */
export async function jarsOf(name: PeerName): Promise<string[]> {
  const pom = pomOf(peers[name]);
  // One lock for all peers: Maven's local repository is not safe for two writers.
  const folder = await cachedFolder({ name, inputs: pom, lock: "maven" }, async (draft) => {
    await writeFile(join(draft, "pom.xml"), pom);
    await runTool("mvn", [
      ...["--batch-mode", "--quiet", "--file", join(draft, "pom.xml"), COPY_DEPENDENCIES],
      ...[`-DoutputDirectory=${draft}`, "-Dmdep.prependGroupId=true"],
    ]);
  });
  const files = await readdir(folder);
  return files
    .filter((file) => file.endsWith(".jar"))
    .sort()
    .map((file) => join(folder, file));
}

function pomOf({ artifacts, boms = [], without = [] }: Peer): string {
  const exclusions = without.map((name) => `<exclusion>${coordinates(name)}</exclusion>`).join("");
  const dependencies = (names: string[], more: string) =>
    `<dependencies>${names.map((name) => `\n<dependency>${coordinates(name)}${more}</dependency>`).join("")}</dependencies>`;
  return `<project><modelVersion>4.0.0</modelVersion>${coordinates("howdah:peer:1")}
<dependencyManagement>${dependencies(boms, "<type>pom</type><scope>import</scope>")}</dependencyManagement>
${dependencies(artifacts, `<exclusions>${exclusions}</exclusions>`)}
</project>\n`;
}

function coordinates(name: string): string {
  const tags = ["groupId", "artifactId", "version", "type"];
  return name
    .split(":")
    .map((value, index) => `<${tags[index]}>${value}</${tags[index]}>`)
    .join("");
}

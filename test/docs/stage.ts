/** Where one snippet runs: a folder of its own, with the manual's ports mapped to free ones on loopback. */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { Process, run } from "../../harness/process.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { createEventServer } from "../../src/flume/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";
import type { Block } from "./manual.ts";

/** A command either ends well, having printed a match, or goes on running once it has printed one. */
type Expected = RegExp | { staysUp: RegExp };

export const fileNameOf = ({ id }: Block) => id.replace(/\W/g, "_");

export async function stageFor(block: Block, project: string) {
  const cwd = tempDir();
  const ports = {
    8020: await freePort(),
    4141: await freePort(),
    41414: await freePort(),
    9870: await freePort(),
  };
  const swaps: [string, string][] = [["npx howdah", "howdah"]];
  const servers: Process[] = [];
  const env = {
    PATH: join(project, "bin") + delimiter + process.env.PATH,
    HADOOP_CONF_DIR: undefined,
    HADOOP_HOME: undefined,
    HOME: cwd,
  };

  /** The text with the stage's own hosts, ports and paths in it. */
  const mapped = (text: string) =>
    swaps
      .reduce((sum, [from, to]) => sum.replaceAll(from, to), text)
      .replace(/howdah cluster(?!.*--port)/, "$& --port 8020")
      .replace(/\b(8020|4141|41414|9870)\b/g, (port) => ports[port]);

  async function command(line: string, expected: Expected) {
    const args = ["-c", `exec env ${mapped(line)}`];
    if (expected instanceof RegExp) {
      const { code, stdout, stderr } = await run("sh", args, { cwd, env });
      expect({ line, code, stdout }, stderr).toEqual({
        line,
        code: 0,
        stdout: expect.stringMatching(expected),
      });
      return;
    }
    const server = new Process("sh", args, { cwd, env });
    onTestFinished(() => void server.child.kill("SIGKILL"));
    servers.push(server);
    await server.printed(expected.staysUp);
    return server;
  }

  return {
    text: block.text,
    cwd,
    env,
    ports,
    mapped,
    command,
    swap: (from: string, to: string) => swaps.push([from, to]),

    write(name: string, text: string) {
      const path = join(cwd, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, mapped(text));
      return path;
    },

    /** The HDFS that the manual has at port 8020. */
    async hdfs(options = {}) {
      const cluster = await startCluster({ port: ports[8020], datanodes: 3, ...options });
      const fs = await connect(cluster.uri, { conf: cluster.conf });
      onTestFinished(() => fs.close().then(() => cluster.stop()));
      return { cluster, fs };
    },

    /** The Avro source that the manual has at port 41414. Gives the bodies that it gets. */
    async avroSource() {
      const bodies: string[] = [];
      const onBatch = (batch) => void bodies.push(...Array.from(batch, ({ body }) => String(body)));
      const server = await createEventServer({ port: ports[41414], onBatch });
      onTestFinished(() => server.close());
      return bodies;
    },

    /** Runs the block as a program, which must end well and by itself. Gives what it printed. */
    async program(input = "") {
      const path = join(project, "out", `${fileNameOf(block)}.js`);
      writeFileSync(path, mapped(readFileSync(path, "utf8")));
      const { code, stdout, stderr } = await run(process.execPath, [path], { cwd, env, input });
      expect(code, stderr).toBe(0);
      return stdout;
    },

    /** Runs each line of the block in turn. */
    async lines(...expected: Expected[]) {
      const lines = block.text.trim().split("\n");
      expect(lines).toHaveLength(expected.length);
      for (const [index, line] of lines.entries()) await command(line, expected[index]);
    },

    /** Stops what is still running, last first. */
    async stop() {
      for (const server of servers.splice(0).reverse())
        expect(await server.stop()).toMatchObject({ code: 0 });
    },
  };
}

export type Stage = Awaited<ReturnType<typeof stageFor>>;

/** Runs the fenced blocks of the README and of docs/, as they stand on their pages. */
import { appendFileSync, cpSync, existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { projectRoot } from "../../harness/process.ts";
import { checkConfig } from "../../src/agent/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { eventually, flow } from "../agent/support.ts";
import { blocks, textOf } from "./manual.ts";
import { fileNameOf, type Stage, stageFor } from "./stage.ts";
import { compile, install } from "./user-project.ts";

/** Blocks that do not run here, and why. Code among them is still compiled, unless it is for this repository. */
const NOT_RUN: Record<string, string> = {
  "README.md#howdah sh":
    "It runs this suite. agent/demo.test.ts runs `npm start`, and long/install.test.ts `npm ci`",
  "architecture.md#adding-a-sink ts": "It is a file of src/. architecture.test.ts runs it",
  "benchmarks.md#benchmarks sh": "It needs Java and an idle machine",
  "cluster.md#security sh": "It needs a KDC. interop/cluster-secured.test.ts runs these flags",
  "erasure-coding.md#erasure-coding sh":
    "It needs Hadoop. interop/erasure-coding.test.ts runs these commands",
  ...Object.fromEntries(
    ["query-your-logs sh", "duckdb sql", "pyarrow python", "spark python", "hive sql"].map((block) => [
      `query.md#${block}`,
      "It needs query engines. long/query-engines.test.ts runs this very block",
    ]),
  ),
  "README.md#your-own-logs sh":
    "It waits for the sink to fill a batch. long/try-and-init.test.ts runs this very block",
  "production.md#install sh": "It needs root. long/install.test.ts installs the tarball",
  "production.md#the-unit sh": "It needs systemd. long/try-and-init.test.ts has that verify the units",
  "try.md#trying-a-config text": "It is output. agent/trial/try-config.test.ts makes the same mistake",
  "security.md#security sh":
    "It needs a KDC. interop/kerberos-hdfs.test.ts runs the shell on a ticket from kinit",
  "security.md#delegation-tokens ts": "It needs a KDC. interop/kerberos-hdfs.test.ts runs this very block",
  "webhdfs.md#a-pytest-fixture python": "It needs Python. long/webhdfs-clients.test.ts runs this very block",
  "testing.md#writing-an-interop-test ts": "It is an interop test, and needs Java",
};

const withFs = [
  'import { connect } from "howdah/hdfs"; const fs = await connect("hdfs://127.0.0.1:8020");',
  "await fs.close();",
];
const withClient = [
  'import { createRpcClient } from "howdah/flume"; const client = createRpcClient({ hosts: ["127.0.0.1:41414"] });',
  "await client.close();",
];

/** The code before and after a block that leans on its page, or that prints nothing. */
const AROUND: Record<string, string[]> = {
  "agent.md#in-a-program ts": ["", "console.log(isComplete);"],
  "flume.md#order ts": [
    `${withClient[0]} const batches = [[{ body: "a" }], [{ body: "b" }]];`,
    `console.log(outcomes.map(({ status }) => status).join()); ${withClient[1]}`,
  ],
  "flume.md#a-writable ts": withClient,
  "hdfs.md#leases ts": [`${withFs[0]} const path = "/open";`, withFs[1]],
  "hdfs-namespace.md#names-and-attributes-in-hdfs ts": withFs,
  "ipc.md#a-service ts": ["", "console.log((await counter.get({})).total);"],
  "ipc.md#delegation-tokens ts": [
    'import { createIpcServer } from "howdah/ipc";',
    `await using server = await createIpcServer({ services: [], security });
    const { identifier } = await tokens.issue({ user: "alice", realUser: undefined, authentication: { method: "kerberos", principal: "alice" } });
    console.log((await security.lookUpToken(Buffer.from(identifier)))?.user);`,
  ],
  "ipc.md#access-rules ts": [
    'import { createIpcServer } from "howdah/ipc";',
    `await using server = await createIpcServer({ services: [], authorize, mayProxy });
    const authentication = { method: "simple" } as const;
    const alice = { user: "alice", realUser: "oozie", authentication, peer: { host: "10.1.2.3", port: 1 } };
    console.log(await authorize(alice, "example.Admin"), await authorize(alice, "other"), await mayProxy(alice));`,
  ],
};

const READY = { staysUp: /^hdfs:\/\/\S+:\d+\n/ };
const STARTED = { staysUp: /Started\./ };
const NOTHING = /^$/;

const problemsOf = async (file: string) => (await checkConfig({ file })).problems;

/** An HA pair under the names of the Hadoop settings in ha.md, and those settings. */
async function haPair({ hdfs, swap, mapped }: Stage) {
  const { cluster } = await hdfs({ ha: true, port: 0 });
  swap("alpha:8020", cluster.namenodes[0].address);
  swap("beta:8020", cluster.namenodes[1].address);
  const lines = mapped(textOf("ha.md#high-availability properties")).trim().split("\n");
  return { cluster, conf: Object.fromEntries(lines.map((line) => line.split(" = "))) };
}

async function logsOneLine({ avroSource, program }: Stage) {
  const bodies = await avroSource();
  await program();
  expect(bodies).toEqual([expect.stringContaining('"started"')]);
}

const RUN: Record<string, (stage: Stage) => Promise<unknown>> = {
  async "README.md#use sh"({ write, lines, ports }) {
    write("flume.conf", textOf("agent.md#the-config properties"));
    write("log", "a line\n");
    await lines(READY, STARTED, NOTHING, /^/);
    await using fs = await connect(`hdfs://127.0.0.1:${ports[8020]}`);
    await eventually(async () => {
      const [name] = await fs.readdir("/logs");
      expect(await fs.readFile(`/logs/${name}`, "utf8")).toBe("a line\n");
    });
  },
  "README.md#use ts": async ({ program }) => expect(await program()).toBe("hello\n\n"),

  async "agent.md#the-agent sh"({ cwd, env, ports, swap, write, lines, stop, command }) {
    symlinkSync(join(projectRoot, "examples"), join(cwd, "examples"));
    Object.assign(env, { COLLECTOR_PORT: String(ports[4141]), CHANNEL_DIR: join(cwd, "channel") });
    swap("/var/spool/logs", "spool");
    write("spool/app.log", "a line\n");
    await lines(/no errors, no warnings/, STARTED, NOTHING);
    await stop();
    await command(
      "howdah agent -n collector -f examples/two-hops.conf --embedded-hdfs hdfs-data --drain",
      NOTHING,
    );
    await command("howdah dfs --embedded-hdfs hdfs-data -cat '/logs/*/*'", /^a line\n$/);
  },
  async "monitoring.md#monitoring sh"({ cwd, env, swap, write, lines }) {
    const endless = flow({
      source: { type: "exec", shell: "/bin/sh -c", command: "while sleep 0.05; do echo a line; done" },
      sink: { type: "null" },
    });
    write("flume.conf", endless.replace(/^a\./gm, "a1.").replace(/\br\b/g, "in"));
    env.HOME = cwd;
    swap("41414", "0");
    await lines(STARTED, /^Agent a1: Healthy/, /^\{\} a line\n$/);
  },
  async "agent.md#the-config properties"({ write, text }) {
    expect(await problemsOf(write("flume.conf", text))).toEqual([]);
  },
  // long/markers/flows.test.ts runs such a sink.
  async "s3.md#s3 properties"({ write, text }) {
    expect(await problemsOf(write("flume.conf", text))).toEqual([]);
  },
  // interop/kafka.test.ts runs this source against a broker.
  async "kafka.md#kafka properties"({ write, text }) {
    expect(await problemsOf(write("flume.conf", text))).toEqual([]);
  },
  async "agent.md#your-own-components js"({ write, text, command }) {
    write("tag.mjs", text);
    write(
      "print.mjs",
      'export default () => ({ deliver: ([event]) => console.log(event.headers.get("team")) });',
    );
    write("spool/app.log", "a line\n");
    const tag = { interceptors: "tag", "interceptors.tag.type": "tag.mjs", "interceptors.tag.team": "ops" };
    write(
      "flume.conf",
      flow({ source: { type: "spooldir", spoolDir: "spool", ...tag }, sink: { type: "print.mjs" } }),
    );
    await command("howdah agent -n a -f flume.conf --drain", /^ops\n$/);
  },
  async "agent.md#in-a-program ts"({ write, program }) {
    const log = write("spool/app.log", "a line\n");
    const config = flow({ source: { type: "spooldir", spoolDir: "spool" }, sink: { type: "null" } });
    write("flume.conf", config.replace(/^a\./gm, "edge."));
    expect(await program()).toBe("true\n");
    expect(existsSync(`${log}.COMPLETED`)).toBe(true);
  },

  "avro.md#avro-rpc ts": async ({ program }) => expect(await program()).toBe("Hello, world\n"),
  async "avro.md#generated-types sh"({ cwd, lines }) {
    symlinkSync(join(projectRoot, "examples"), join(cwd, "examples"));
    await lines(NOTHING);
    expect(readFileSync(join(cwd, "mail.ts"), "utf8")).toContain("export const NoSuchMailbox =");
  },
  "loggers.md#pino ts": logsOneLine,
  "loggers.md#winston ts": logsOneLine,

  "cluster.md#from-the-command-line sh": ({ lines }) => lines(READY),
  async "cluster.md#from-the-command-line sh 2"({ cwd, hdfs, swap, lines }) {
    await (await hdfs({ dir: join(cwd, "data") })).fs.mkdir("/logs");
    // interop/cluster-java-shell.test.ts has Java's shell.
    swap("hdfs dfs", "howdah dfs");
    await lines(/ \/logs\n/);
  },
  // These tests need no Python, so they take the block's steps for it.
  async "cluster.md#in-another-languages-tests python"({ text, command }) {
    const hdfs = await command(/"(howdah .*)"/.exec(text)[1], { staysUp: /\}\n/ });
    expect(JSON.parse(hdfs.stdout).uri).toMatch(/^hdfs:/);
    hdfs.child.stdin.end();
    await hdfs.exited;
  },
  async "webhdfs.md#in-the-embedded-cluster sh"({ write, lines }) {
    write("app.log", "a line\n");
    await lines(READY, NOTHING, /^a line\n$/, /^a line\n$/);
  },
  async "cluster.md#for-other-containers sh"({ swap, lines }) {
    swap("0.0.0.0", "127.0.0.1");
    swap("--hostname hdfs", "--hostname localhost");
    swap("9866", "0");
    await lines({ staysUp: /^hdfs:\/\/localhost:/ });
  },
  "cluster.md#from-a-program ts": async ({ program }) => expect(await program()).toBe("Hello\n\n"),

  async "dfs.md#howdah-dfs sh"({ hdfs, write, lines }) {
    await hdfs();
    write("app.log", "a line\n");
    await lines(NOTHING, NOTHING, /^a line\n$/, /^-put /);
  },

  "flume.md#flumes-rpc ts": async ({ program }) => expect(await program()).toBe("web started\n"),
  async "flume.md#order ts"({ avroSource, program }) {
    const bodies = await avroSource();
    expect([await program(), bodies]).toEqual(["fulfilled,fulfilled\n", ["a", "b"]]);
  },
  async "flume.md#a-writable ts"({ avroSource, program }) {
    const bodies = await avroSource();
    await program("one\ntwo\n");
    expect(bodies).toEqual(["one", "two"]);
  },
  async "flume.md#howdah-avro-client sh"({ avroSource, write, lines }) {
    const bodies = await avroSource();
    write("app.log", "one\ntwo\n");
    await lines(NOTHING);
    expect(bodies).toEqual(["one", "two"]);
  },

  async "formats.md#a-sinks-files-version-1 json"({ text }) {
    expect(text).toBe(readFileSync(join(projectRoot, "test/fixtures/agent/sink-cursor-v1.json"), "utf8"));
  },

  async "guarantees.md#damage sh"({ cwd, swap, lines }) {
    cpSync(join(projectRoot, "test/fixtures/file-channel-v1"), join(cwd, "data"), { recursive: true });
    swap("/var/lib/flume/data", "data");
    await lines(/Events to deliver: 25\n/, /Nothing is damaged/);
  },

  async "ha.md#high-availability properties"(stage) {
    const { cluster, conf } = await haPair(stage);
    await using fs = await connect(undefined, { conf });
    await fs.mkdir("/logs");
    await cluster.failover();
    expect(await fs.readdir("/")).toEqual(["logs"]);
  },
  async "ha.md#howdah-haadmin sh"(stage) {
    const conf = { ...(await haPair(stage)).conf, "dfs.ha.fencing.methods": "shell(true)" };
    const properties = Object.entries(conf).map(
      ([key, value]) => `<property><name>${key}</name><value>${value}</value></property>`,
    );
    stage.write("hdfs-site.xml", `<configuration>${properties.join("")}</configuration>`);
    stage.env.HADOOP_CONF_DIR = stage.cwd;
    await stage.lines(/active\s+\S+\s+standby/, /successful/);
  },

  async "hdfs.md#the-hdfs-client ts"({ hdfs, program }) {
    await hdfs();
    expect(await program()).toBe("started\n\n");
  },
  async "hdfs.md#leases ts"({ hdfs, program }) {
    const { fs } = await hdfs();
    const file = await fs.open("/open", "w");
    await file.write("flushed");
    await file.hflush();
    file.abandon();
    await program();
    expect([await fs.isFileClosed("/open"), (await fs.stat("/open")).size]).toEqual([true, 7]);
  },
  async "hdfs-namespace.md#names-and-attributes-in-hdfs ts"({ hdfs, write, env, cwd, program }) {
    const { fs } = await hdfs();
    write(
      "core-site.xml",
      "<configuration><property><name>fs.trash.interval</name><value>60</value></property></configuration>",
    );
    env.HADOOP_CONF_DIR = cwd;
    await fs.writeFile("/logs/2025/app-1.log", "", { createParents: true });
    await fs.writeFile("/logs/2025/app-2.log", "kept");
    await program();
    expect([await fs.readdir("/logs/2025"), (await fs.stat("/logs")).mode & 0o777]).toEqual([
      ["app-2.log"],
      0o750,
    ]);
  },

  "ipc.md#a-service ts": async ({ program }) => expect(await program()).toBe("2\n"),
  "ipc.md#delegation-tokens ts": async ({ program }) => expect(await program()).toBe("alice\n"),
  "ipc.md#access-rules ts": async ({ program }) => expect(await program()).toBe("false true true\n"),

  async "production.md#write-the-configs sh"({ cwd, swap, write, lines, command }) {
    swap("/etc/howdah", "etc");
    swap("/var/log/shop", "shop");
    swap("collector.example.com", "127.0.0.1:4141 --state-dir state");
    swap("namenode", "127.0.0.1");
    write("shop/app.log", "a line\n");
    await lines(/^Wrote/, /no errors, no warnings/, /-> hdfs:.*\/logs\/dt=.*\.gz\n\n1 event: 1 delivered/);
    // These tests need no systemd, so they start and reload the agent as its unit says to.
    const unit = readFileSync(join(cwd, "etc/howdah-edge.service"), "utf8");
    const agent = await command(/^ExecStart=(.*) --monitor/m.exec(unit)[1], STARTED);
    expect(unit).toContain("ExecReload=kill -HUP $MAINPID");
    appendFileSync(join(cwd, "etc/edge.conf"), "edge.sinks.forward.batch-size = 500\n");
    agent.child.kill("SIGHUP");
    await agent.printed(/Reloaded\./);
  },
  async "try.md#trying-a-config sh"({ write, lines }) {
    write("flume.conf", textOf("agent.md#the-config properties"));
    write("sample.log", "a line\n");
    await lines(/sink out \(hdfs\) -> hdfs:.*\/logs\/FlumeData/);
  },

  async "sinks.md#sinks properties"({ write, text }) {
    const rest = flow({ source: { type: "seq" }, sink: {} });
    expect(await problemsOf(write("flume.conf", `${rest}\n${text}`))).toEqual([]);
  },
};

const project = mkdtempSync(join(tmpdir(), "howdah-test-"));
let typeErrors: string;

beforeAll(async () => {
  const code = blocks.filter(
    ({ id, language }) => /^(ts|js)$/.test(language) && !/^(testing|architecture)\.md/.test(id),
  );
  const sources = code.map((block) => {
    const [before = "", after = ""] = AROUND[block.id] ?? [];
    return [`${fileNameOf(block)}.${block.language}`, `${before}\n${block.text}${after}`];
  });
  const hidden = readFileSync(join(projectRoot, "test/fixtures/consumer/internals.ts"), "utf8");
  await install(project);
  typeErrors = await compile(project, { ...Object.fromEntries(sources), "internals.ts": hidden });
}, 180_000);
afterAll(() => rmSync(project, { recursive: true, force: true }));

test("each block either runs or has a reason not to", () => {
  const advice = "Give a new block an entry in RUN, or in NOT_RUN";
  expect(blocks.map(({ id }) => id).sort(), advice).toEqual(
    [...Object.keys(RUN), ...Object.keys(NOT_RUN)].sort(),
  );
});

test("the code fits the published types, which lack the internal members", () => {
  expect(typeErrors).toBe("");
});

test.for(blocks.filter(({ id }) => id in RUN).map((block) => [block.id, block]))(
  "%s",
  async ([id, block]) => {
    const stage = await stageFor(block, project);
    await RUN[id](stage);
    await stage.stop();
  },
);

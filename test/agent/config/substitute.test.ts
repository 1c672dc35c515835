import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { substitute } from "../../../src/agent/config/substitute.ts";
import { checkConfig } from "../../../src/agent/index.ts";
import { readSecrets } from "../../../src/formats/java/jceks.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSink, avroSource, configFile, flow, keysOf, receiver, runConfig, send } from "../support.ts";

const entries = new Map(Object.entries({ base: "/logs/${env:SITE}", loop: "${loop}${loop}" }));
const env = { SITE: "east", east_PORT: "41", TRICK: "${env:SITE}" };
const fill = (value, properties = {}) =>
  substitute(value, { env, properties, entry: (key) => entries.get(key), filtered: () => undefined });
const STORE = join(import.meta.dirname, "../../fixtures/agent/credentials.jceks");

test.each([
  ["${base}/web", "/logs/east/web"],
  ["${env:${env:SITE}_PORT}", "41"],
  ["${ENV:UNSET:-${env:SITE}}", "east"],
  ["${env:TRICK}", "${env:SITE}"],
  ["${env:toString:-none}", "none"],
  ["echo ${SITE} $${env:SITE} $1 %{a} ${", "echo ${SITE} ${env:SITE} $1 %{a} ${"],
  ["${sys:user.dir}", process.cwd()],
  ["${date:yyyy'y'}", expect.stringMatching(/^2\d{3}y$/)],
])("%s is filled in", (value, expected) => {
  expect(fill(value)).toEqual(expected);
});

test("-D flags give properties, and can let a bare name read the environment", () => {
  const properties = {
    propertiesImplementation: "org.apache.flume.node.EnvVarResolverProperties",
    zone: "b",
  };
  expect(fill("${SITE}-${sys:zone}", properties)).toBe("east-b");
});

test.each([
  ["${loop}", /refers to itself/],
  ["${java:version}", /no JVM/],
  ["${sys:zone}", /no -Dzone/],
])("%s is refused", (value, message) => {
  expect(() => fill(value)).toThrow(message);
});

test("text with no known reference stays as it is", () => {
  const text = fc.string({ unit: fc.constantFrom("${", "}", "{", "x", " $ ", "%") });
  fc.assert(
    fc.property(text, (value) => fill(value) === value),
    seeded,
  );
});

const filtering = (filter, value, port = 1) =>
  flow({ source: { ...avroSource, interceptors: "i" }, sink: avroSink(port) }) +
  keysOf("sources.r.interceptors.i", { type: "static", value }) +
  `\na.configfilters = f${keysOf("configfilters.f", filter)}`;

test.each([
  [{ type: "env" }, "${f['SITE']}", "east"],
  [{ type: "external", command: "echo got" }, '${f["a"]}, ${f[b]}', "got a, got b"],
  [{ type: "hadoop", "credential.provider.path": `jceks://file${STORE}` }, "${f['Second']}", "sésame"],
])("the config filter %j gives its values", async (filter, value, expected) => {
  const sent = await receiver();
  const { agent } = await runConfig(filtering(filter, value, sent.port), {
    env: { ...env, PATH: process.env.PATH },
  });
  await send(agent, ["x"]);
  await agent.stop();
  expect(sent.events[0].headers.get("key")).toBe(expected);
});

test("a filter with no value keeps the agent from starting", async () => {
  await expect(runConfig(filtering({ type: "env" }, "${f['UNSET']}"))).rejects.toThrow(
    /filter f has no UNSET/,
  );
  await expect(runConfig(filtering({ type: "external", command: "false" }, "${f['x']}"))).rejects.toThrow(
    /filter f failed/,
  );
});

test("a check runs no command and no module", async () => {
  const dir = tempDir();
  writeFileSync(join(dir, "sink.mjs"), `import fs from "node:fs"; fs.writeFileSync("${dir}/ran", "");`);
  const text = `${filtering({ type: "external", command: `touch ${dir}/ran` }, "${f['x']}")}\na.sinks.k.type = ${dir}/sink.mjs`;
  const { problems } = await checkConfig({ file: configFile(text) });
  expect(problems.slice(1)).toMatchObject([
    { severity: "warning", message: expect.stringMatching(/is not checked/) },
  ]);
  expect(existsSync(join(dir, "ran"))).toBe(false);
});

test("a credential store with another password, or with any byte changed, is refused", () => {
  const store = readFileSync(STORE);
  expect(() => readSecrets(store, "guess")).toThrow(/another password/);
  const property = fc.property(fc.nat(store.length - 1), (at) => {
    expect(() =>
      readSecrets(Buffer.from(store.map((byte, index) => (index === at ? ~byte : byte))), "none"),
    ).toThrow(/credential store/);
  });
  fc.assert(property, seeded);
});

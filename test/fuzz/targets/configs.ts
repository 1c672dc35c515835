/** What operators write. Nothing here connects anywhere: a config is checked, and never started. */
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkConfig } from "../../../src/agent/index.ts";
import { PathTemplate } from "../../../src/agent/sinks/files/routing/path-template.ts";
import { parseLocation } from "../../../src/agent/sinks/hdfs/location.ts";
import { IpFilter } from "../../../src/avro/server/ip-filter.ts";
import { HowdahError } from "../../../src/base/errors.ts";
import { redact } from "../../../src/base/redact.ts";
import { setfacl } from "../../../src/cli/dfs/commands/acl.ts";
import { setfattr } from "../../../src/cli/dfs/commands/xattrs.ts";
import { parseModeChange } from "../../../src/cli/dfs/mode-change.ts";
import { UsageError } from "../../../src/cli/dfs/usage-error.ts";
import { readClientProperties, readPropertiesFile } from "../../../src/flume/client/client-properties.ts";
import { dateParser } from "../../../src/formats/java/dates/parse.ts";
import { readSecrets } from "../../../src/formats/java/jceks.ts";
import { JavaPattern } from "../../../src/formats/java/regex/pattern.ts";
import { Configuration } from "../../../src/hdfs/conf/configuration.ts";
import { loadConfiguration } from "../../../src/hdfs/conf/load.ts";
import { findNameservice } from "../../../src/hdfs/conf/nameservice.ts";
import { readSettings } from "../../../src/hdfs/conf/settings.ts";
import { compileName, expandBraces } from "../../../src/hdfs/namespace/glob-pattern.ts";
import { authToLocal } from "../../../src/hdfs/security/auth-to-local.ts";
import { readTokenFile } from "../../../src/hdfs/security/token-file.ts";
import { parseAddress } from "../../../src/net/address.ts";
import { parsePrincipal, withHost } from "../../../src/net/sasl/principal.ts";
import { datePatterns } from "../../formats/java/date-cases.ts";
import { regexCases } from "../../formats/java/regex-cases.ts";
import { fixture, neverFails, type Target, type Targets } from "../target.ts";

const examples = new URL("../../../examples/", import.meta.url);
const exampleConfigs = readdirSync(examples)
  .filter((name) => name.endsWith(".conf"))
  .map((name) =>
    readFileSync(new URL(name, examples), "utf8")
      .replace(/^(#.*)?\n/gm, "")
      .replace(/\$\{env:\w+\}/g, "/value"),
  );

const FLUME_CONF = String.raw`a.sources = r
a.channels = c
a.sinks = k
a.sources.r.type = syslogtcp
a.sources.r.channels = c
a.sources.r.port = 514
a.sources.r.interceptors = i
a.sources.r.interceptors.i.type = search_replace
a.sources.r.interceptors.i.searchPattern = (\\d{4}) \
   [a-z]\u0041
a.sources.r.interceptors.i.replaceString : $1
a.sources.r.selector.type = multiplexing
a.sources.r.selector.mapping.x = c
a.channels.c.type = memory
! a comment
a.sinks.k.type = hdfs
a.sinks.k.channel = c
a.sinks.k.hdfs.timeZone = UTC
a.sinks.k.hdfs.path = hdfs://name@nn:8020/$\{env:DIR:-logs}/%{host}/%Y
`.replace("$\\{", "${");

const property = (name, value) => `<property><name>${name}</name><value>${value}</value></property>`;
const SITE_FILE = `<?xml version="1.0"?><!DOCTYPE configuration [<!ENTITY ns "c1"><!-- why -->]>
<configuration>${property("fs.defaultFS", "hdfs://&ns;")}${property("dfs.nameservices", "&ns;")}
${property("dfs.ha.namenodes.c1", "a")}${property("dfs.namenode.rpc-address.c1.a", "${env.HOST:-nn}:8020")}
${property("dfs.client.failover.proxy.provider.c1", "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider")}
${property("dfs.blocksize", "<![CDATA[128m]]>")}<property name="dfs.replication" value="3" final="true"/></configuration>`;

/** Compiling the largest pattern that is allowed takes seconds. */
const COMPILE_MS = 15_000;

const KEY_STORE = fixture("agent/credentials.jceks").subarray(0, -20);

function saved(input: Buffer, folder: string): string {
  const file = join(folder, "input");
  writeFileSync(file, input);
  return file;
}

const text = (samples: Target["samples"], run: (text: string) => unknown): Target => ({
  samples,
  run: (input) => run(input.toString()),
});

/** A shell command's arguments, with no path to apply them to. */
const argumentsOf = (command, samples: string[], parts): Target => ({
  ...text(samples, (written) => {
    const { flags, operands = [] } = parts(written);
    return command.run(
      { visit() {} },
      { flags: new Map(Object.entries(flags)), operands: [...operands, "/"] },
    );
  }),
  explains: (error) => error instanceof UsageError,
});

export const configs: Targets = {
  "flume-conf": {
    samples: [FLUME_CONF, FLUME_CONF, ...exampleConfigs],
    async run(input, folder) {
      const { problems } = await checkConfig({ file: saved(input, folder), env: {} });
      const errors = problems.filter(({ severity }) => severity === "error");
      if (errors.length > 0)
        throw new HowdahError("ERR_CONFIG", errors.map(({ message }) => message).join("\n"));
    },
  },
  "client-properties": {
    samples: [
      "client.type = default_loadbalance\nhosts = a b\nhosts.a = h:1\nhosts.b = [::1]:2\nbatch-size = 10\nbackoff = true\n",
    ],
    run: async (input, folder) => readClientProperties(await readPropertiesFile(saved(input, folder))),
  },
  "site-file": {
    samples: [SITE_FILE],
    async run(input, folder) {
      const conf = await loadConfiguration({ confFiles: [saved(input, folder)] }, {});
      readSettings(conf);
      findNameservice(conf);
    },
  },
  "java-regex": {
    maxCpuMs: COMPILE_MS,
    samples: regexCases.map(([pattern]) => pattern),
    run: (input) => new JavaPattern(input.toString()).replacer("<$0>")("aAb é\r\n12"),
  },
  "java-replacement": text(["<$1 ${name} \\$>"], (written) =>
    new JavaPattern("(?<name>a)(b)?").replacer(written)("ab a"),
  ),
  "date-pattern": text(datePatterns, (pattern) => dateParser(pattern)("2026-01-02 03:04:05,678")),
  date: {
    samples: ["02/Jan/2026:03:04:05 +0200", "Friday, January 2, 26 3:04 PM", "202601020304"],
    run: neverFails((input) => datePatterns.map((pattern) => dateParser(pattern)(input.toString()))),
  },
  "hdfs-path": text(["hdfs://name@nn:8020/logs/%{host}/%Y-%m-%d/%[localhost]%%", "file:///a%20b"], (path) => {
    parseLocation(path);
    new PathTemplate(path).fill(new Map(), {});
  }),
  glob: text(["/a/{b,c{d,e}}/[^a-c]*\\?.lo?"], (glob) => {
    for (const name of expandBraces(glob)
      .flatMap((path) => path.split("/"))
      .map(compileName))
      if (typeof name !== "string") name("x?.log");
  }),
  "auth-to-local": {
    maxCpuMs: COMPILE_MS,
    ...text(["RULE:[2:$1@$0](nn@.*)s/(.*)@.*/$1/g/L\nDEFAULT"], (rules) =>
      authToLocal(new Configuration([["hadoop.security.auth_to_local", rules]], {}))("nn/host@REALM"),
    ),
  },
  principal: {
    samples: ["nn/_HOST@EXAMPLE.COM", "user"],
    run: neverFails((input) => parsePrincipal(withHost(input.toString(), "Host"))),
  },
  "auth-to-local-principal": text(["nn/host@REALM", "user@REALM"], (principal) =>
    authToLocal(
      new Configuration(
        [["hadoop.security.auth_to_local", "RULE:[2:$1@$0](.*@REALM)s/@.*//\nRULE:[1:$1]/L"]],
        {},
      ),
    )(principal),
  ),
  "acl-entries": argumentsOf(setfacl, ["user::rwx,default:group:staff:r-x,mask::r--"], (list) => ({
    flags: { m: "" },
    operands: [list],
  })),
  "acl-removal": argumentsOf(setfacl, ["user:web,default:mask::"], (list) => ({
    flags: { x: "" },
    operands: [list],
  })),
  xattr: argumentsOf(setfattr, ['user.a="text"', "trusted.b=0x00ff", "raw.c=0sAAE="], (pair) => {
    const [n, v] = pair.split(/=(.*)/s);
    return { flags: { n, v } };
  }),
  "ip-filter": text(["allow:ip:10.1.*, allow:name:web?.example, deny:ip:*"], (rules) => new IpFilter(rules)),
  address: text(["host.example:8020", "[::1]:41414"], (written) => parseAddress(written)),
  redaction: {
    samples: ["at s3a://KEY:SE/CRET@bucket/a?token=x&b=c and http://h/"],
    run: neverFails((input) => redact(input.toString())),
  },
  chmod: {
    ...text(["u+rwX,go-w,a=t", "1777"], (mode) => parseModeChange(mode)(0o644, false)),
    explains: (error) => error instanceof UsageError,
  },
  "token-file": {
    samples: [fixture("tokens/writable"), fixture("tokens/protobuf")],
    run: (input, folder) => readTokenFile(saved(input, folder)),
  },
  jceks: {
    // A store may ask for 5,000,000 rounds, as in the JDK.
    maxCpuMs: 40_000,
    samples: [KEY_STORE],
    // The store's digest is made anew, or nothing behind it would be reached.
    run(written) {
      // The thousands of rounds that guard a password are slow on purpose.
      const fewRounds = Buffer.from(
        written.toString("latin1").replaceAll("\x02\x03\x03\x0d", "\x02\x03\0\0"),
        "latin1",
      );
      const input = written.equals(KEY_STORE) ? written : fewRounds;
      const digest = createHash("sha1")
        .update(Buffer.from("none", "utf16le").swap16())
        .update("Mighty Aphrodite");
      readSecrets(Buffer.concat([input, digest.update(input).digest()]), "none");
    },
  },
};

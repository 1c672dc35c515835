import { stat } from "node:fs/promises";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Command, InvalidArgumentError, Option } from "commander";
import { type ClusterOptions, type SecurityOptions, startCluster } from "../../cluster/index.ts";

interface ClusterFlags extends ClusterOptions {
  temporary?: boolean;
  json?: boolean;
  untilStdinCloses?: boolean;
}

interface SecurityFlags {
  principal?: string | undefined;
  keytab?: string | undefined;
  protection?: SecurityOptions["protection"] | undefined;
  allow?: string[] | undefined;
  proxyUser?: SecurityOptions["proxyUsers"] | undefined;
}

function list(text: string): string[] {
  return text.split(",").flatMap((item) => item.trim() || []);
}

function addProxyUser(text: string, earlier: SecurityFlags["proxyUser"] = {}): SecurityFlags["proxyUser"] {
  const [, name, users] = /^\s*([^=\s]+)\s*=(.+)$/.exec(text) ?? [];
  if (!name || !users) throw new InvalidArgumentError("Write it as oozie=alice,bob or oozie=*.");
  return { ...earlier, [name]: { users: [...(earlier[name]?.users ?? []), ...list(users)] } };
}

function securityOf(
  { principal, keytab, protection, allow, proxyUser }: SecurityFlags,
  command: Command,
): SecurityOptions | undefined {
  if (principal && keytab)
    return {
      kerberos: { principal, keytab },
      protection,
      allow: allow && { users: allow },
      proxyUsers: proxyUser,
    };
  if ([principal, keytab, protection, allow, proxyUser].every((flag) => flag === undefined)) return undefined;
  return command.error("error: a secured cluster needs both --principal and --keytab");
}

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text.trim())) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

function parseFlags(args: string[]): ClusterFlags {
  const trim = (text: string): string => text.trim();
  const command = new Command("howdah cluster")
    .description("Runs an HDFS on this machine until it is interrupted, and prints its address once ready.")
    .option("--dir <folder>", "where it keeps its files")
    .addOption(new Option("--temporary", "keep them in a folder that is removed at the end").conflicts("dir"))
    .option("--port <number>", "the NameNode's port; 0 takes a free one", wholeNumber, 8020)
    .option("--service-port <number>", "the NameNode's port for DataNodes (default: a free one)", wholeNumber)
    .option("--http-port <number>", "serve WebHDFS and a file browser; 0 takes a free port", wholeNumber)
    .option(
      "--http-keystore <file>",
      "serve them by HTTPS, with this key and certificate: PEM, PKCS12 or JKS",
    )
    .option("--datanodes <count>", "how many DataNodes (default: as last time, at first 1)", wholeNumber)
    .option(
      "--datanode-port <number>",
      "the first of their ports, two each (default: free ones)",
      wholeNumber,
    )
    .option("--ha", "run a standby NameNode too, on the next ports")
    .option("--bind <address>", "the address to listen on (default: 127.0.0.1)", trim)
    .option("--hostname <host>", "the host that clients are told to connect to", trim)
    .option("--no-permissions", "let every user do anything")
    .option("--principal <name>", "turn security on, as this Kerberos principal: service/host@REALM", trim)
    .option("--keytab <file>", "the principal's keys")
    .option("--protection <levels>", "any of authentication,integrity,privacy (default: privacy)", (text) =>
      list(text.toLowerCase()),
    )
    .option("--allow <users>", "let only these users in, and the superuser", list)
    .option(
      "--proxy-user <name=users>",
      "let a user act for these others, or for *; repeatable",
      addProxyUser,
    )
    .option("--json", "print the address and the client settings as one line of JSON")
    .option("--until-stdin-closes", "stop when standard input ends, as a pipe does with its parent")
    .parse(args, { from: "user" });
  const { principal, keytab, protection, allow, proxyUser, httpKeystore, ...flags } = command.opts<
    ClusterFlags & SecurityFlags & { httpKeystore?: string }
  >();
  if (flags.dir === undefined && !flags.temporary) command.error("error: give --dir <folder> or --temporary");
  // A flag would show the password to every user of the machine.
  const keystorePassword = process.env.HOWDAH_KEYSTORE_PASSWORD;
  const httpTls = httpKeystore === undefined ? undefined : { keystore: httpKeystore, keystorePassword };
  return {
    ...flags,
    httpTls,
    security: securityOf({ principal, keytab, protection, allow, proxyUser }, command),
  };
}

function untilTold({ untilStdinCloses }: ClusterFlags): Promise<unknown> {
  return new Promise((resolve) => {
    process.once("SIGINT", resolve).once("SIGTERM", resolve);
    if (!untilStdinCloses) return;
    process.stdin.on("end", resolve).on("error", resolve).resume();
    // A parent that dies takes the other ends of these along, which must not cut the stop short.
    for (const output of [process.stdout, process.stderr]) output.on("error", resolve);
  });
}

async function tuneHeap(dir: string | undefined): Promise<void> {
  // The namespace is most of the heap, and left alone V8 lets a heap grow to four times what is in use.
  setFlagsFromString("--heap-growing-percent=25");
  // In such small steps it would mark a large namespace a dozen times while that loads, so it starts near its size.
  const checkpoint = dir && (await stat(join(dir, "namenode/checkpoint")).catch(() => undefined));
  if (checkpoint)
    setFlagsFromString(`--initial-old-space-size=${Math.ceil((3 * checkpoint.size) / 2 ** 20) + 16}`);
}

export async function run(args: string[]): Promise<number> {
  const flags = parseFlags(args);
  const { temporary: _, json, untilStdinCloses, ...options } = flags;
  const told = untilTold(flags);
  await tuneHeap(options.dir);
  try {
    await using cluster = await startCluster(options);
    const { uri, httpUrl, webhdfsUri, conf, confDir, namenodes } = cluster;
    console.log(
      json ? JSON.stringify({ uri, httpUrl, webhdfsUri, conf, confDir, namenodes, pid: process.pid }) : uri,
    );
    if (!json) console.error(`Ready. Other tools can set HADOOP_CONF_DIR to ${confDir}`);
    if (!json && httpUrl) console.error(`WebHDFS and the file browser are at ${httpUrl}`);
    await told;
    return 0;
  } finally {
    if (untilStdinCloses) process.stdin.destroy();
  }
}

/** Runs a section of the table with either shell on any cluster, and gives a record that two runs can be compared by. */
import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { basename, dirname, join } from "node:path";
import { deflateSync, gzipSync } from "node:zlib";
import { howdah, type Outcome } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { connect } from "../../src/hdfs/index.ts";
import { linesOf, type Section } from "./dfs-table.ts";

/** Runs `dfs` with these arguments, in the working folder that it was made for. */
export type RunShell = (
  args: string[],
  options: { confDir: string; user: string; input: string },
) => Promise<Outcome>;

/** For both shells. Half an hour off UTC, it shows which times are local. */
export const SHELL_ENV = { TZ: "Asia/Kolkata" };

export const ourShell =
  (cwd: string): RunShell =>
  (args, { confDir, user, input }) =>
    howdah(["dfs", ...args], {
      cwd,
      input,
      env: { ...SHELL_ENV, HADOOP_CONF_DIR: confDir, HADOOP_USER_NAME: user },
    });

const BIG = seededBytes(20_000);
/** Times in 2001 and 2002 were set on purpose, and are compared. */
const LONG_AGO = Date.UTC(2001, 1, 3, 4, 5, 6) / 1000;

const LOCAL_FILES = {
  "big.bin": BIG,
  "small.txt": "small\n",
  "folder/empty": "",
  "folder/inner/small.txt": "another\n",
  "out/.keep": "",
  "site.xml":
    "<configuration><property><name>dfs.replication</name><value>1</value></property></configuration>",
};

const HOME_FILES = {
  "logs/b.log": "second file\n",
  "logs/big.bin": BIG,
  "logs/a.log": "first\n",
  "logs/c.log": "no newline",
  "tree/empty": "",
  "tree/sub/leaf": "leaf\n",
  "private/key": "secret\n",
  "zipped/any-name": Buffer.concat([gzipSync("one\n"), gzipSync("two\n")]),
  "zipped/z.deflate": deflateSync("three\n"),
  ...Object.fromEntries(["a b", "a!b", "*", "[x]", "tab\there", "größe"].map((name) => [`odd/${name}`, ""])),
};

/** `cwd` is emptied by the caller between sections. The cluster's superuser must be this process's user. */
export async function replay(
  section: Section,
  shell: RunShell,
  cwd: string,
  { confDir }: { confDir: string },
) {
  const homes = `/shell-${randomUUID()}`;
  const home = `${homes}/alice`;
  const admin = userInfo().username;
  for (const [name, data] of Object.entries(LOCAL_FILES)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), data);
    utimesSync(join(cwd, name), LONG_AGO, LONG_AGO);
  }
  const uri = await furnish(section, home, confDir, admin);
  const plain = (text: string) =>
    text
      .replaceAll(uri, "URI")
      .replaceAll(homes, "/homes")
      .replaceAll(basename(homes), "homes")
      .replaceAll(cwd, "LOCAL")
      .replace(/(?!200[12])\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?/g, "TIME");

  const outcomes = [];
  for (const line of linesOf(section)) {
    const [, user = "alice", command, note] = /^(?:(\w+)\$ )?(.*?)(?: #(.*))?$/.exec(line);
    const args = command
      .match(/'[^']*'|\S+/g)
      .map((word) =>
        word.replaceAll("'", "").replace("URI", uri).replace("HOME", home).replace("LOCAL", cwd),
      );
    const { code, stdoutBytes, stderr } = await shell(["-D", `dfs.user.home.dir.prefix=${homes}`, ...args], {
      confDir,
      user: user === "admin" ? admin : user,
      input: "from a pipe\nn\n",
    });
    const stdout = plain(stdoutBytes.toString("latin1"));
    const complaints = stderr.split("\n").filter((text) => /^-?[a-z]\w+: /.test(text));
    outcomes.push({
      line,
      code,
      stdout: { "own output": stdout !== "", figures: withoutFigures(stdout) }[note] ?? stdout,
      complaints: note === "own words" ? complaints.length > 0 : complaints.map(plain).sort(),
    });
  }
  return { outcomes, localFiles: contentsOf(cwd) };
}

async function furnish(section: Section, home: string, confDir: string, admin: string): Promise<string> {
  await using root = await connect(undefined, { confDir, user: admin });
  await using fs = await connect(undefined, { confDir, user: "alice" });
  await root.mkdir(home, { recursive: true });
  await root.chown(home, "alice");
  await Promise.all(
    Object.entries(HOME_FILES).map(async ([name, data], index) => {
      await fs.writeFile(`${home}/${name}`, data, { createParents: true, blockSize: 4096, replication: 2 });
      await fs.utimes(`${home}/${name}`, LONG_AGO - 3600 * index, LONG_AGO + 3600 * index);
    }),
  );
  await fs.chmod(`${home}/private`, 0o700);
  if (section === "snapshots") await root.allowSnapshot(`${home}/tree`);
  if (section === "space") {
    await fs.mkdir(`${home}/limited`);
    await root.setQuota(`${home}/limited`, { names: 3, space: 5_000_000 });
    await root.setQuota(`${home}/limited`, { space: 2048, storageType: "SSD" });
  }
  return fs.uri;
}

const withoutFigures = (text: string) => text.replace(/\d[\d.]*( [KMGT])?/g, "N").replace(/ +/g, " ");

/** Java's `-getmerge` leaves a checksum file that nobody asked for, so only those in `out` count. */
function contentsOf(dir: string) {
  const digest = (file: string) => createHash("md5").update(readFileSync(file)).digest("hex");
  return readdirSync(dir, { recursive: true, encoding: "utf8" })
    .filter((name) => !name.endsWith(".crc") || name.startsWith("out/"))
    .sort()
    .map((name) => `${name} ${statSync(join(dir, name)).isFile() ? digest(join(dir, name)) : "folder"}`);
}

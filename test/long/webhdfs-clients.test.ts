/** Other people's WebHDFS clients, against the embedded cluster. */
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { userInfo } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { cachedFolder } from "../../harness/peers/cache.ts";
import { runJava } from "../../harness/peers/java.ts";
import { startKdc } from "../../harness/peers/kdc.ts";
import { howdahScript, run } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { encodeTokenString } from "../../src/hdfs/security/token-file.ts";
import { textOf } from "../docs/manual.ts";
import { webServer } from "../hdfs/webhdfs/gateway.ts";
import { codeOf } from "../hdfs/webhdfs/suite.ts";
import { tempDir } from "../support/temp.ts";

const cluster = await startCluster({ datanodes: 2, httpPort: 0 });
const fs = await connect(cluster.uri, { conf: cluster.conf });
afterAll(() => fs.close().then(cluster.stop));
const { hostname: host, port } = new URL(cluster.httpUrl);
const user = userInfo().username;
const bytes = seededBytes(3_000_001);

async function output(command, args, options = {}) {
  const { code, stdout, stdoutBytes, stderr } = await run(command, args, options);
  if (code !== 0) throw new Error(`${command} failed:\n${stdout.slice(-4000)}\n${stderr.slice(-4000)}`);
  return stdoutBytes;
}

function localFile() {
  const path = join(tempDir(), "local");
  writeFileSync(path, bytes);
  return path;
}

async function python(args, { cwd = tempDir(), PATH = process.env.PATH } = {}) {
  const inputs = ["hdfs==2.7.3", "fsspec==2026.9.0", "pyarrow==27.0.0", "pytest==9.2.0"];
  const PYTHONPATH = await cachedFolder({ name: "python-webhdfs", inputs }, async (target) => {
    await output("python3", ["-m", "pip", "install", "--no-compile", "--target", target, ...inputs]);
  });
  return String(
    await output("python3", args, { cwd, env: { PYTHONPATH, PATH, PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1" } }),
  );
}

test("Hadoop's WebHDFS suites pass", async () => {
  await using own = await startCluster({ datanodes: 2, httpPort: 0 });
  // Only this kind of mock can stand in for a constructor.
  const confDir = tempDir();
  mkdirSync(join(confDir, "mockito-extensions"));
  writeFileSync(join(confDir, "mockito-extensions/org.mockito.plugins.MockMaker"), "mock-maker-inline");
  const { stdout, stderr } = await runJava({
    peer: "hadoop",
    main: "WebHdfsSuites",
    args: [own.uri, new URL(own.httpUrl).host],
    confDir,
    jvmFlags: ["--add-opens=java.base/sun.net.www.protocol.http=ALL-UNNAMED"],
  });
  expect(stdout, stderr.slice(-2000)).toMatch(/^106 of 106 passed$/m);
});

test("PyPI's hdfs uploads, appends, lists, renames and downloads", async () => {
  const script = `
import sys, hdfs
url, user, local = sys.argv[1:]
client = hdfs.InsecureClient(url, user=user)
client.makedirs("py")
client.upload("py/a b+é", local)
client.write("py/log", (line for line in [b"one\\n", b"two\\n"]), permission="600")
client.write("py/log", b"three\\n", append=True)
with client.read("py/log", offset=4, length=4) as reader: assert reader.read() == b"two\\n"
client.rename("py/log", "py/moved")
client.set_times("py/moved", modification_time=1000)
assert client.list("py") == ["a b+é", "moved"]
assert client.content("py")["fileCount"] == 2 and client.status("py/none", strict=False) is None
assert client.checksum("py/moved")["length"] == 28
client.download("py", "copy", n_threads=2)
assert open("copy/a b+é", "rb").read() == open(local, "rb").read()
try: client.write("py/moved", b"x" * 5_000_000); sys.exit("replaced")
except hdfs.HdfsError as error: assert error.exception == "FileAlreadyExistsException", error
assert client.delete("py/a b+é") and not client.delete("py/none")`;
  await python(["-c", script, cluster.httpUrl, user, localFile()]);
  expect(await fs.readdir("py")).toEqual(["moved"]);
  expect(await fs.readFile("py/moved", "utf8")).toBe("one\ntwo\nthree\n");
  expect(await fs.stat("py/moved")).toMatchObject({ mode: 0o600, mtimeMs: 1000 });
});

test("fsspec writes in many pieces, and pyarrow writes and reads a partitioned data set through it", async () => {
  const script = `
import sys, fsspec, pyarrow as pa, pyarrow.dataset as ds, pyarrow.parquet as pq
host, port, user, local = sys.argv[1:]
fs = fsspec.filesystem("webhdfs", host=host, port=int(port), user=user)
with open(local, "rb") as source, fs.open("/spec/bytes", "wb", block_size=500_000) as target:
    while piece := source.read(600_000): target.write(piece)
assert fs.cat_file("/spec/bytes", start=-10) == open(local, "rb").read()[-10:]
table = pa.table({"day": [n % 3 for n in range(30_000)], "n": range(30_000)})
pq.write_to_dataset(table, "/spec/table", partition_cols=["day"], filesystem=fs)
found = ds.dataset("/spec/table", filesystem=fs, partitioning="hive").to_table(filter=ds.field("day") == 1)
assert sorted(found["n"].to_pylist()) == list(range(1, 30_000, 3))
assert len(fs.glob("/spec/table/*/*.parquet")) == 3 and not fs.exists("/spec/none")
fs.rm("/spec/table", recursive=True)`;
  await python(["-c", script, host, port, user, localFile()]);
  expect(await fs.readdir("/spec")).toEqual(["bytes"]);
  expect((await fs.readFile("/spec/bytes")).equals(bytes)).toBe(true);
});

test("the pytest fixture of the docs runs as it stands", async () => {
  const cwd = tempDir();
  writeFileSync(join(cwd, "test_hdfs.py"), textOf("webhdfs.md#a-pytest-fixture python"));
  writeFileSync(join(cwd, "howdah"), `#!/bin/sh\nexec "${process.execPath}" "${howdahScript}" "$@"\n`);
  chmodSync(join(cwd, "howdah"), 0o755);
  expect(await python(["-m", "pytest"], { cwd, PATH: `${cwd}:${process.env.PATH}` })).toContain("1 passed");
});

test("npm's webhdfs writes, appends, lists and reads", async () => {
  const inputs = "webhdfs@1.2.0";
  const folder = await cachedFolder({ name: "npm-webhdfs", inputs }, async (prefix) => {
    await output("npm", ["install", "--ignore-scripts", "--prefix", prefix, inputs]);
  });
  const client = createRequire(join(folder, "/"))("webhdfs").createClient({ user, host, port });
  const call = (name, ...args) => promisify(client[name]).call(client, ...args);
  await call("mkdir", "/npm", "0750");
  await call("writeFile", "/npm/a", bytes);
  await call("appendFile", "/npm/a", "end");
  await call("rename", "/npm/a", "/npm/b");
  expect(await call("readdir", "/npm")).toMatchObject([{ pathSuffix: "b", length: bytes.length + 3 }]);
  expect((await call("readFile", "/npm/b")).equals(await fs.readFile("/npm/b"))).toBe(true);
  await expect(call("stat", "/npm/a")).rejects.toThrow(/does not exist/);
  await call("rmdir", "/npm", true);
  expect(await codeOf(fs.stat("/npm"))).toBe("ENOENT");
});

test("curl uploads and downloads, with and without waiting to continue", async () => {
  const url = (op) => `${cluster.httpUrl}/webhdfs/v1/curl?op=${op}&user.name=${user}`;
  await output("curl", ["-fsSL", "-T", localFile(), url("CREATE")]);
  await output("curl", ["-fsSL", "-H", "Expect:", "-X", "POST", "-T", localFile(), url("APPEND")]);
  expect((await output("curl", ["-fsSL", url("OPEN")])).equals(Buffer.concat([bytes, bytes]))).toBe(true);
});

test("in Chromium names are text, a stored page is a download, and another origin can do nothing", async () => {
  const name = "<img src=x onerror=alert(1)>.html";
  await fs.writeFile(`/site/${name}`, "<script>alert(1)</script>", { createParents: true });
  await fs.writeFile("/script.js", "window.leaked = true");
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
    args: ["--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const link = `<a href="${cluster.httpUrl}">cluster</a>`;
  await page.goto(
    `http://${await webServer((_, response) => response.setHeader("content-type", "text/html").end(link))}`,
  );
  await page.evaluate(async (base) => {
    await fetch(`${base}&op=TRUNCATE&newlength=0`, { method: "POST", mode: "no-cors" }).catch(() => {});
    const script = Object.assign(document.createElement("script"), { src: `${base}&op=OPEN` });
    await new Promise((resolve) =>
      document.body.append(Object.assign(script, { onload: resolve, onerror: resolve })),
    );
  }, `${cluster.httpUrl}/webhdfs/v1/script.js?user.name=${user}`);
  expect(await page.evaluate("window.leaked")).toBeUndefined();
  expect((await fs.stat("/script.js")).size).toBe(20);

  await page.getByRole("link").click();
  await page.getByRole("link", { name: "site/" }).click();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name }).click(),
  ]);
  expect(String(await buffer(await download.createReadStream()))).toContain("<script>");
  expect(await page.locator("img").count()).toBe(0);
  expect((await page.goto(`http://rebound.test:${port}/`)).status()).toBe(403);
});

test("a secured cluster takes curl's, Java's and our tickets and tokens, and nothing else", async () => {
  await using kdc = await startKdc();
  const [nn, alice] = [await kdc.addPrincipal("nn/localhost"), await kdc.addPrincipal("alice")];
  const [oozie, mallory] = [await kdc.addPrincipal("oozie"), await kdc.addPrincipal("mallory")];
  const security = {
    kerberos: nn,
    allow: { users: ["alice", "bob"] },
    proxyUsers: { oozie: { users: ["bob"] } },
  };
  const options = { httpPort: 0, hostname: "localhost", ha: true, security };
  await expect(startCluster(options)).rejects.toMatchObject({
    code: "ERR_KEYTAB",
    message: /HTTP\/localhost/,
  });
  await kdc.admin("addprinc", "-randkey", "HTTP/localhost");
  await kdc.admin("ktadd", "-k", nn.keytab, "HTTP/localhost");
  await using secured = await startCluster(options);
  const as = (who, uri = secured.webhdfsUri) => connect(uri, { conf: secured.conf, ...who });
  await using admin = await as({ kerberos: nn }, secured.uri);
  await admin.chmod("/", 0o777);
  await admin.writeFile("/private", "secret", { mode: 0o600 });

  const env = { KRB5CCNAME: await kdc.kinit(alice) };
  const url = (rest) => `${secured.httpUrl}/webhdfs/v1${rest}`;
  const curl = (...args) => output("curl", ["-fsS", "--negotiate", "-u", ":", ...args], { env });
  await curl("-L", "-T", localFile(), url("/curl?op=CREATE&user.name=nn"));
  expect(await admin.stat("/curl")).toMatchObject({ owner: "alice", size: bytes.length });
  const { Location } = JSON.parse(await curl(url("/curl?op=OPEN&noredirect=true")));
  const token = await admin.getDelegationToken();
  const status = async (to, init = {}) => {
    const answer = await fetch(to, init);
    await answer.arrayBuffer();
    return answer.status;
  };
  expect({
    granted: await status(Location),
    otherFile: await status(Location.replace("/curl", "/private")),
    otherAccess: await status(Location.replace("OPEN", "APPEND"), { method: "POST" }),
    otherOperation: await status(Location.replace("OPEN", "DELETE"), { method: "DELETE" }),
    noGrant: await status(Location.replace("grant", "x")),
    claimed: await status(url("/?op=LISTSTATUS&user.name=nn")),
    browser: await status(secured.httpUrl),
    badTicket: await status(url("/?op=LISTSTATUS"), { headers: { authorization: "Negotiate AAAA" } }),
    rpcToken: await status(url(`/private?op=OPEN&delegation=${encodeTokenString(token)}`)),
    tokenAsOther: await status(url(`/?op=LISTSTATUS&doas=bob&delegation=${encodeTokenString(token)}`)),
    wrongPassword: await status(
      url(`/?op=LISTSTATUS&delegation=${encodeTokenString({ ...token, password: Buffer.alloc(32) })}`),
    ),
  }).toEqual({
    ...{ granted: 200, otherFile: 403, otherAccess: 403, otherOperation: 401, noGrant: 401, claimed: 401 },
    ...{ browser: 401, badTicket: 401, rpcToken: 200, tokenAsOther: 403, wrongPassword: 403 },
  });

  await using ours = await as({ kerberos: alice });
  await using proxy = await as({ kerberos: oozie, proxyUser: "bob" });
  await using unlisted = await as({ kerberos: mallory });
  await using overreaching = await as({ kerberos: oozie, proxyUser: "alice" });
  await ours.writeFile("/ours", bytes);
  await secured.failover();
  await proxy.writeFile("/proxy", await ours.readFile("/ours"));
  expect(await admin.stat("/proxy")).toMatchObject({ owner: "bob", size: bytes.length });
  const refused = [ours.readFile("/private"), unlisted.stat("/"), overreaching.stat("/")];
  expect(await Promise.all(refused.map(codeOf))).toEqual(["EACCES", "EACCES", "EACCES"]);

  const copy = join(tempDir(), "copy");
  const shell = {
    peer: "hadoop",
    main: "org.apache.hadoop.fs.FsShell",
    confDir: secured.confDir,
    jvmFlags: kdc.jvmFlags,
    env,
  };
  const { code, stderr } = await runJava({ ...shell, args: ["-get", `${secured.webhdfsUri}/ours`, copy] });
  expect(code, stderr).toBe(0);
  expect(readFileSync(copy).equals(bytes)).toBe(true);
});

test("a client with Kerberos does not go on unauthenticated at a server that has security off", async () => {
  await using kdc = await startKdc();
  await kdc.addPrincipal("HTTP/localhost");
  await using web = await connect(`webhdfs://localhost:${port}`, {
    kerberos: await kdc.addPrincipal("alice"),
  });
  expect(await codeOf(web.stat("/"))).toBe("ERR_DOWNGRADE");
});

import { once } from "node:events";
import { request } from "node:http";
import { userInfo } from "node:os";
import { text } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import { startCluster } from "../../../src/cluster/index.ts";
import { connect } from "../../../src/hdfs/index.ts";

const cluster = await startCluster({ httpPort: 0, hostname: "localhost" });
const fs = await connect(cluster.uri, { conf: cluster.conf });
afterAll(() => fs.close().then(cluster.stop));
const { port } = new URL(cluster.httpUrl);
const ME = `user.name=${userInfo().username}`;

const start = (method, path, headers = {}) =>
  request({ host: "127.0.0.1", port, method, path, headers, agent: false });

async function http(method, path, headers = {}, body = undefined) {
  const [answer] = await once(start(method, path, headers).end(body), "response");
  return { status: answer.statusCode, headers: answer.headers, body: await text(answer) };
}

const api = (method, rest, headers = {}) => http(method, `/webhdfs/v1${rest}`, headers);
const secondStep = async (method, rest) =>
  (await api(method, rest)).headers.location.replace(/^http:..[^/]*/, "");
const outcome = ({ status, body }) => `${status} ${JSON.parse(body).RemoteException?.exception ?? body}`;

test("without the option there is no HTTP port", async () => {
  await using plain = await startCluster();
  expect([plain.httpUrl, plain.webhdfsUri, plain.namenodes[0].httpUrl]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});

test("permissions are those of the RPC port, in both steps", async () => {
  await fs.writeFile("/private", "secret", { mode: 0o600 });
  const answers = [
    await api("PUT", "/new?op=MKDIRS"),
    await api("PUT", "/new?op=MKDIRS&user.name=ann"),
    await api("PUT", `/new?op=MKDIRS&${ME}&doas=ann`),
    await http("GET", await secondStep("GET", "/private?op=OPEN&user.name=ann")),
    await http("POST", await secondStep("POST", "/private?op=APPEND&user.name=ann"), {}, "more"),
    await http("PUT", await secondStep("PUT", "/private?op=CREATE&overwrite=true&user.name=ann"), {}, "mine"),
  ];
  expect(answers.map(outcome)).toEqual(answers.map(() => "403 AccessControlException"));
  expect(outcome(await api("GET", `/?op=LISTSTATUS&user.name=ann&doas=${userInfo().username}`))).toBe(
    "403 AuthorizationException",
  );
  expect(await fs.readFile("/private", "utf8")).toBe("secret");
});

test.each([
  ["GET", "/missing?op=GETFILESTATUS", "404 FileNotFoundException"],
  ["GET", "/?op=OPEN", "404 FileNotFoundException"],
  ["GET", "?OP=getHomeDirectory&stray=1", '200 {"Path":"/user/dr.who"}'],
  ["GET", "/?op=GETDELEGATIONTOKEN", '200 {"Token":null}'],
  ["DELETE", `/missing?op=DELETE&recursive=True&${ME}`, '200 {"boolean":false}'],
  ["GET", "/?op=DELETE", "400 IllegalArgumentException"],
  ["GET", "/?op=constructor", "400 IllegalArgumentException"],
  ["PATCH", "/?op=MKDIRS", "400 IllegalArgumentException"],
  ["GET", "/%ff?op=LISTSTATUS", "400 IllegalArgumentException"],
  ["GET", "/a/../b?op=LISTSTATUS", "400 InvalidPathException"],
  ["PUT", "/a?op=CREATE&permission=999", "400 IllegalArgumentException"],
  ["PUT", "/a?op=RENAME&destination=b", "400 IllegalArgumentException"],
  ["POST", "/a?op=TRUNCATE&newlength=null", "400 IllegalArgumentException"],
  ["GET", "/a?op=OPEN&offset=-1", "400 IllegalArgumentException"],
])("%s %s gives %s", async (method, rest, expected) => {
  expect(outcome(await api(method, rest))).toBe(expected);
});

test("the root's quota is Java's largest long, to the digit", async () => {
  expect((await api("GET", `/?op=GETQUOTAUSAGE&${ME}`)).body).toContain('"quota":9223372036854775807,');
});

test("a listing goes on past its first page, in the API and in the browser", async () => {
  const names = Array.from({ length: 1002 }, (_, index) => `n+${1000 + index}`);
  await Promise.all(names.map((name) => fs.mkdir(`/many/${name}`, { recursive: true })));
  const { FileStatuses } = JSON.parse((await api("GET", "/many/?op=LISTSTATUS")).body);
  expect(FileStatuses.FileStatus.map(({ pathSuffix }) => pathSuffix)).toEqual(names);
  await using web = await connect(cluster.webhdfsUri);
  expect(await web.readdir("/many")).toEqual(names);
  const [, next] = /href="([^"]*)"><bdi>2 more/.exec((await http("GET", "/?path=/many")).body);
  expect((await http("GET", next.replaceAll("&#38;", "&"))).body.match(/n\+\d+/g)).toEqual(names.slice(-2));
});

test("an upload is stored as it comes, and one that is cut off leaves no lease", async () => {
  const upload = start("PUT", await secondStep("PUT", `/stream?op=CREATE&blocksize=1024&${ME}`), {
    expect: "100-continue",
  });
  await once(
    upload.on("error", () => {}),
    "continue",
  );
  upload.write(Buffer.alloc(3000));
  await expect.poll(async () => (await fs.stat("/stream")).size).toBeGreaterThanOrEqual(1024);
  upload.destroy();
  await expect.poll(() => fs.isFileClosed("/stream")).toBe(true);
});

test.each([
  { origin: "http://other.test" },
  { origin: "null" },
  { origin: "http://127.0.0.1:1" },
  { referer: `http://127.0.0.1:${port}0/page` },
  { "sec-fetch-site": "cross-site" },
  { "sec-fetch-site": "same-site", "sec-fetch-dest": "document" },
  { host: `rebound.test:${port}`, origin: `http://rebound.test:${port}`, "sec-fetch-site": "same-origin" },
  { host: "localhost.rebound.test" },
  { host: "127.0.0.1@rebound.test" },
])("a request with %j is refused", async (headers) => {
  await fs.writeFile("/kept", "kept");
  const answer = await api("POST", `/kept?op=TRUNCATE&newlength=0&${ME}`, headers);
  expect(outcome(answer)).toBe("403 SecurityException");
  expect(Object.keys(answer.headers).join()).not.toContain("access-control");
  expect((await api("GET", "/?op=LISTSTATUS", headers)).status).toBe(403);
  expect((await fs.stat("/kept")).size).toBe(4);
});

test("a redirect leads to the address that the client used", async () => {
  const { headers } = await api("PUT", "/a?op=CREATE", { host: "localhost:1234" });
  expect(headers.location).toMatch(/^http:\/\/localhost:1234\/webhdfs\/v1\/a\?op=CREATE&/);
});

test("names are text in the browser, and a stored page is only ever a download", async () => {
  const name = `<img src=x onerror="alert('1')">\u202e.html`;
  await fs.writeFile(`/pages/${name}`, "<script>alert(1)</script>", { createParents: true });
  await fs.utimes(`/pages/${name}`, undefined, 9e12);
  const pages = [
    await http("GET", "/?path=/pages&user.name=%22%3E%3Cimg%3E"),
    await http("GET", "/?path=/%3Cimg%3E"),
  ];
  expect(pages.map(({ status }) => status)).toEqual([200, 404]);
  for (const { body } of pages) expect(body).not.toMatch(/<img|\u202e/);
  expect(
    (await http("GET", await secondStep("GET", `/pages/${encodeURIComponent(name)}?op=OPEN`))).headers,
  ).toMatchObject({
    "content-type": "application/octet-stream",
    "content-disposition": expect.stringMatching(/^attachment;[^<"]*$/),
    "content-security-policy": expect.stringContaining("sandbox"),
    "x-content-type-options": "nosniff",
  });
});

test("a secured cluster does not offer plain HTTP to the network", async () => {
  const security = { kerberos: { principal: "hdfs/localhost@TEST", keytab: "none" } };
  await expect(startCluster({ bind: "0.0.0.0", httpPort: 0, security })).rejects.toThrow(/Plain HTTP/);
  await expect(startCluster({ httpTls: { keystore: "none" } })).rejects.toThrow(/no HTTP port/);
  await expect(startCluster({ httpPort: Number(port) })).rejects.toMatchObject({ code: "ERR_LISTEN" });
});

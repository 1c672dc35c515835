import { randomUUID } from "node:crypto";
import { constants } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { connect, type FileSystem } from "../../src/hdfs/index.ts";

/** The verbs that only the NameNode takes part in, on any HDFS whose superuser is this process's user. They go by WebHDFS if it has a `webhdfsUri`. */
export function namespaceSuite(cluster, { aclsAndSnapshots = true } = {}) {
  const testIfServed = aclsAndSnapshots ? test : () => {};
  const homes = `/namespace-${randomUUID()}`;
  let admin: FileSystem;
  let fs: FileSystem;
  const codesOf = async (...calls) =>
    (await Promise.allSettled(calls)).map(({ reason }) => (reason ? reason.code : "success"));

  beforeAll(async () => {
    const conf = { "dfs.user.home.dir.prefix": homes, "fs.trash.interval": 60 };
    const { confDir, webhdfsUri } = await cluster();
    admin = await connect(webhdfsUri, { confDir });
    fs = await connect(webhdfsUri, { confDir, conf, user: "ann" });
    await admin.mkdir(fs.home, { recursive: true });
    await admin.chown(fs.home, "ann", "staff");
  }, 120_000);
  afterAll(() => Promise.all([admin?.close(), fs?.close()]));

  test("mode, owner, times and replication are set and checked", async () => {
    await fs.writeFile("plain", "x");
    await fs.utimes("plain", 1000, new Date(2_000_000));
    await fs.utimes("plain", undefined, 3000);
    await fs.setReplication("plain", 2);
    await fs.chmod("plain", "440");
    await admin.chown(fs.resolve("plain"), undefined, "ops");
    expect(await fs.stat("plain")).toMatchObject({
      mode: 0o440,
      owner: "ann",
      group: "ops",
      atimeMs: 1_000_000,
      mtimeMs: 3_000_000,
      replication: 2,
    });
    expect(
      await codesOf(
        fs.access("plain", constants.R_OK),
        fs.access("plain", constants.R_OK | constants.W_OK),
        fs.access("missing"),
        fs.chown("plain", "bob"),
        fs.chmod("plain", 0o4755),
        fs.utimes("missing", 1, 1),
        fs.setReplication(".", 2),
        fs.setReplication("missing", 2),
      ),
    ).toEqual(["success", "EACCES", "ENOENT", "EACCES", "EINVAL", "ENOENT", "EISDIR", "ENOENT"]);
  });

  test("names that are in the way give the codes of node:fs", async () => {
    await fs.mkdir("way/full/inner", { recursive: true });
    await fs.mkdir("way/empty");
    await fs.writeFile("way/file", "");
    expect(
      await codesOf(
        fs.rename("way/file", "way/empty"),
        fs.rename("way/empty", "way/file"),
        fs.rename("way/empty", "way/full"),
        fs.rename("way/full", "way/full/inner/deeper"),
        fs.rename("way/missing", "way/other"),
        fs.rename("way/file", "way/missing/file"),
        fs.rmdir("way/full"),
        fs.rmdir("way/file"),
        fs.mkdir("way/file/under", { recursive: true }),
        fs.mkdir("way/file", { recursive: true }),
        fs.stat("way/file/under"),
      ),
    ).toEqual([
      ...["EISDIR", "ENOTDIR", "ENOTEMPTY", "EINVAL", "ENOENT", "ENOENT"],
      ...["ENOTEMPTY", "ENOTDIR", "ENOTDIR", "EEXIST", "ENOTDIR"],
    ]);
  });

  test("files are joined, and counted", async () => {
    for (const name of ["a", "b", "c"]) {
      await fs.writeFile(`parts/${name}`, name, { createParents: true, replication: 1 });
    }
    await fs.concat("parts/a", ["parts/c", "parts/b"]);
    expect(await fs.readFile("parts/a", "utf8")).toBe("acb");
    expect(await fs.contentSummary("parts")).toMatchObject({
      directories: 1,
      files: 1,
      size: 3,
      spaceConsumed: 3,
    });
    const { blocks, bavail } = await fs.statfs();
    expect(bavail).toBeGreaterThan(0);
    expect(blocks).toBeGreaterThanOrEqual(bavail);
  });

  test("quotas are set, met and lifted", async () => {
    const path = fs.resolve("quota");
    await fs.mkdir(path);
    await admin.setQuota(path, { names: 2 });
    await admin.setQuota(path, { space: 10 });
    await expect(fs.writeFile("quota/big", "x")).rejects.toMatchObject({ code: "EDQUOT" });
    await expect(fs.mkdir("quota/a/b", { recursive: true })).rejects.toMatchObject({
      code: "EDQUOT",
      javaClass: "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException",
    });
    await admin.setQuota(path, { space: null });
    expect(await fs.quotaUsage(path)).toMatchObject({
      names: { used: 2, limit: 2 },
      space: { limit: undefined },
    });
  });

  testIfServed("an ACL is changed, handed down and removed", async () => {
    const bob = { type: "user", name: "bob", permissions: 6 };
    await fs.mkdir("acl");
    await fs.modifyAclEntries("acl", [{ ...bob, scope: "default" }]);
    await fs.writeFile("acl/file", "");
    expect(await fs.getAcl("acl/file")).toContainEqual({ ...bob, scope: "access" });
    await fs.removeAcl("acl/file");
    expect((await fs.getAcl("acl/file")).map(({ type }) => type)).toEqual(["user", "group", "other"]);
    expect(await codesOf(fs.setAcl("acl/file", [bob]), fs.getAcl("missing"))).toEqual(["EINVAL", "ENOENT"]);
  });

  test("extended attributes hold bytes", async () => {
    await fs.mkdir("x");
    await fs.setXattr("x", "user.bytes", Uint8Array.of(0, 255));
    expect(await fs.getXattr("x", "user.bytes")).toEqual(Buffer.of(0, 255));
    expect(await fs.listXattrs("x")).toEqual(["user.bytes"]);
    expect(
      await codesOf(
        fs.setXattr("x", "user.bytes", "", { only: "create" }),
        fs.setXattr("x", "user.other", "", { only: "replace" }),
        fs.getXattr("x", "user.other"),
        fs.removeXattr("x", "user.other"),
        fs.setXattr("x", "trusted.a", ""),
        fs.setXattr("x", "bare", ""),
      ),
    ).toEqual(["EEXIST", "ENODATA", "ENODATA", "ENODATA", "EACCES", "EINVAL"]);
  });

  test("the trash keeps both files of one name, until their time is up", async () => {
    const trashed = [];
    for (const data of ["first", "second"]) {
      await fs.writeFile("doomed", data);
      trashed.push(await fs.readFile(await fs.moveToTrash("doomed"), "utf8"));
    }
    expect(trashed).toEqual(["first", "second"]);
    for (const name of ["200101000000", "other"]) await fs.mkdir(`.Trash/${name}`);
    await fs.expungeTrash();
    const [checkpoint, ...rest] = await fs.readdir(".Trash");
    expect(rest).toEqual(["other"]);
    expect(await fs.readdir(`.Trash/${checkpoint}${fs.home}`)).toHaveLength(2);
    await fs.expungeTrash({ immediate: true });
    expect(await fs.readdir(".Trash")).toEqual(["other"]);
  });

  testIfServed("a snapshot keeps what is deleted", async () => {
    await fs.writeFile("kept/file", "old", { createParents: true });
    expect(await codesOf(fs.createSnapshot("kept", "s"))).toEqual(["EINVAL"]);
    await admin.allowSnapshot(fs.resolve("kept"));
    const snapshot = await fs.createSnapshot("kept", "s");
    await fs.rm("kept/file");
    expect(await fs.readFile(`${snapshot}/file`, "utf8")).toBe("old");
    expect(
      await codesOf(
        fs.createSnapshot("kept", "s"),
        fs.deleteSnapshot("kept", "t"),
        fs.rm(`${snapshot}/file`),
      ),
    ).toEqual(["EEXIST", "ENOENT", "EACCES"]);
    await fs.deleteSnapshot("kept", "s");
    await admin.disallowSnapshot(fs.resolve("kept"));
  });
}

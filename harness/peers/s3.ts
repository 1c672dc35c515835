/** Real S3-compatible servers on loopback. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import aws4 from "aws4";
import { untilListening } from "../listening.ts";
import { freePort } from "../ports.ts";
import { Process } from "../process.ts";
import { condaProgram } from "./conda.ts";

export const S3_CREDENTIALS = { accessKeyId: "testkey", secretAccessKey: "testsecret" };

/** The `fs.s3a.*` keys for a server, or a proxy of one, at a loopback port. They allow no other credentials. */
export const s3aKeys = (port: number) => ({
  "fs.s3a.endpoint": `http://127.0.0.1:${port}`,
  "fs.s3a.access.key": S3_CREDENTIALS.accessKeyId,
  "fs.s3a.secret.key": S3_CREDENTIALS.secretAccessKey,
  "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
});

const servers = {
  async seaweedfs(dir: string, port: number) {
    const flags = [`-dir=${dir}`, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"];
    flags.push("-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=0");
    flags.push("-s3", `-s3.port=${port}`, `-s3.port.grpc=${await freePort()}`, "-s3.port.iceberg=0");
    for (const part of ["master", "volume", "filer"])
      flags.push(`-${part}.port=${await freePort()}`, `-${part}.port.grpc=${await freePort()}`);
    flags.push(`-filer.localSocket=${dir}/filer.sock`, `-s3.localSocket=${dir}/s3.sock`);
    const env = {
      AWS_ACCESS_KEY_ID: S3_CREDENTIALS.accessKeyId,
      AWS_SECRET_ACCESS_KEY: S3_CREDENTIALS.secretAccessKey,
    };
    return new Process(await condaProgram("seaweedfs=4.18", "weed"), ["server", ...flags], { cwd: dir, env });
  },
  async minio(dir: string, port: number) {
    const env = {
      MINIO_ROOT_USER: S3_CREDENTIALS.accessKeyId,
      MINIO_ROOT_PASSWORD: S3_CREDENTIALS.secretAccessKey,
      MINIO_UPDATE: "off",
      MINIO_BROWSER: "off",
      MINIO_KMS_SECRET_KEY: `test-key:${Buffer.alloc(32, 1).toString("base64")}`,
    };
    const args = ["server", dir, "--address", `127.0.0.1:${port}`, "--quiet"];
    return new Process(await condaProgram("minio-server=2025.01.20", "minio"), args, { env });
  },
};

export type S3ServerKind = keyof typeof servers;
export type S3Server = Awaited<ReturnType<typeof startS3>>;

/** Starts a server with one empty bucket. It is asked with `fetch`, so that howdah's client does not judge itself. */
export async function startS3(kind: S3ServerKind = "seaweedfs", bucket = "lake") {
  const [dir, port] = [await mkdtemp(join(tmpdir(), "howdah-s3-")), await freePort()];
  const server = await servers[kind](dir, port);
  const stop = async () => {
    await server.stop("SIGKILL");
    await rm(dir, { recursive: true, force: true });
  };

  async function request(method: string, key = "", { query = {}, body = undefined } = {}) {
    const search = new URLSearchParams(query).toString().replaceAll("+", "%20");
    const path = `/${bucket}/${key.split("/").map(encodeURIComponent).join("/")}${search && `?${search}`}`;
    const host = `127.0.0.1:${port}`;
    const { headers } = aws4.sign(
      { service: "s3", region: "us-east-1", host, method, path, body },
      S3_CREDENTIALS,
    );
    const response = await fetch(`http://${host}${path}`, { method, headers, body });
    const bytes = Buffer.from(await response.arrayBuffer());
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${bytes}`);
    return { bytes, headers: response.headers };
  }
  const texts = (xml: Buffer, name: string) =>
    Array.from(String(xml).matchAll(new RegExp(`<${name}>([^<]+)<`, "g")), ([, text]) => text);

  try {
    await untilListening(port, server);
    // The port opens before the server can store anything.
    for (let tries = 0; ; tries++) {
      try {
        await request("HEAD").catch(() => request("PUT"));
        await request("PUT", "ready", { body: Buffer.alloc(4096) });
        await request("DELETE", "ready");
        break;
      } catch (error) {
        if (tries === 300) throw error;
        await setTimeout(200);
      }
    }
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    port,
    bucket,
    request,
    /** The keys of the objects. */
    async list(prefix = "") {
      const keys: string[] = [];
      for (let more = {}; ; ) {
        const { bytes } = await request("GET", "", { query: { "list-type": "2", prefix, ...more } });
        keys.push(...texts(bytes, "Key"));
        if (texts(bytes, "IsTruncated")[0] !== "true") return keys;
        more = { "continuation-token": texts(bytes, "NextContinuationToken")[0] };
      }
    },
    read: async (key: string) => (await request("GET", key)).bytes,
    /** The keys of the open uploads. MinIO takes only a whole key as the prefix. */
    uploads: async (prefix = "") =>
      texts((await request("GET", "", { query: { uploads: "", prefix } })).bytes, "Key"),
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

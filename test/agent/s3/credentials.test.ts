import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { fakeS3, standIn, xml } from "../../support/fake-s3.ts";
import { tempDir } from "../../support/temp.ts";
import { openClient } from "./support.ts";

const HOUR_MS = 3_600_000;
const signerOf = ({ headers }) => /Credential=(\w+)/.exec(headers.authorization)?.[1];

/** One stand-in plays the token service and both metadata services. Every client here is given its address. */
async function start() {
  const [s3, dir] = [await fakeS3(), tempDir()];
  const service = { calls: [], isDown: false, issued: 0 };
  const issue = (kind: string) => ({
    AccessKeyId: `${kind}${++service.issued}`,
    SecretAccessKey: `secret${service.issued}`,
    Token: `token${service.issued}`,
    Expiration: new Date(Date.now() + HOUR_MS).toISOString(),
  });
  const port = await standIn((request, body) => {
    const { url, method, headers } = request;
    const form = Object.fromEntries(new URLSearchParams(String(body)));
    service.calls.push({ ...form, signer: signerOf(request), authorization: headers.authorization });
    if (service.isDown)
      return [
        403,
        xml("ErrorResponse", xml("Error", xml("Code", "No"), xml("Message", form.WebIdentityToken))),
      ];
    if (url === "/container") return [200, JSON.stringify(issue("container"))];
    if (url === "/broken") return [200, '{"SecretAccessKey": hunter22'];
    if (url === "/latest/api/token" && method === "PUT") return [200, "session"];
    if (url.startsWith("/latest/") && headers["x-aws-ec2-metadata-token"] !== "session") return [401];
    if (url.endsWith("/security-credentials/")) return [200, "logs"];
    if (url.endsWith("/security-credentials/logs")) return [200, JSON.stringify(issue("instance"))];
    const { Token, ...rest } = issue("role");
    const fields = Object.entries({ ...rest, SessionToken: Token }).map(([name, text]) => xml(name, text));
    return [200, xml(`${form.Action}Response`, xml(`${form.Action}Result`, xml("Credentials", fields)))];
  });
  const url = `http://127.0.0.1:${port}`;
  const open = (env = {}, keys = {}) =>
    openClient(
      { "fs.s3a.endpoint": s3.keys["fs.s3a.endpoint"], ...keys },
      {
        AWS_ENDPOINT_URL_STS: url,
        AWS_EC2_METADATA_SERVICE_ENDPOINT: url,
        AWS_EC2_METADATA_DISABLED: "",
        ...env,
      },
    );
  const signerFor = async (client) => {
    await (await client).exists("a");
    return signerOf(s3.requests.at(-1));
  };
  const file = (name: string, text: string) => {
    writeFileSync(join(dir, name), text);
    return join(dir, name);
  };
  return { s3, service, url, open, signerFor, file };
}

const ownKeys = { "fs.s3a.access.key": "own", "fs.s3a.secret.key": "s" };

test("tries the keys, the environment, a web identity, the profile, the container and the instance", async () => {
  const { s3, url, open, signerFor, file } = await start();
  const places = [
    { AWS_ACCESS_KEY_ID: " env\r", AWS_SECRET_ACCESS_KEY: "s" },
    { AWS_WEB_IDENTITY_TOKEN_FILE: file("token", "jwt\n"), AWS_ROLE_ARN: "arn" },
    {
      AWS_SHARED_CREDENTIALS_FILE: file(
        "keys",
        "[default]\naws_access_key_id=profile\naws_secret_access_key=s",
      ),
    },
    { AWS_CONTAINER_CREDENTIALS_FULL_URI: `${url}/container` },
    {},
  ];
  const signers = [await signerFor(open(Object.assign({}, ...places), ownKeys))];
  for (const from of places.keys())
    signers.push(await signerFor(open(Object.assign({}, ...places.slice(from)))));
  expect(signers).toEqual(["own", "env", "role1", "profile", "container2", "instance3"]);
  expect(s3.requests.at(-1).headers["x-amz-security-token"]).toBe("token3");
});

test("a list of providers rules out the others", async () => {
  const { open, signerFor, service } = await start();
  const only = (name: string) => ({ "fs.s3a.aws.credentials.provider": `org.apache.hadoop.fs.s3a.${name}` });
  await expect(signerFor(open({}, only("SimpleAWSCredentialsProvider")))).rejects.toThrow(
    /Found no credentials/,
  );
  await expect(signerFor(open({ AWS_EC2_METADATA_DISABLED: "TRUE" }))).rejects.toThrow(
    /Found no credentials/,
  );
  expect(await signerFor(open({}, only("AnonymousAWSCredentialsProvider")))).toBeUndefined();
  expect(service.calls).toEqual([]);
});

test("assumes the role of the keys, renews it early, and bridges an outage until it expires", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const { url, service, open, signerFor } = await start();
  const client = await open(
    { AWS_ENDPOINT_URL_STS: "no address" },
    {
      ...ownKeys,
      "fs.s3a.assumed.role.arn": "arn:logs",
      "fs.s3a.assumed.role.sts.endpoint": url,
      "fs.s3a.assumed.role.policy": "{}",
      "fs.s3a.assumed.role.external.id": "x y",
      "fs.s3a.assumed.role.session.duration": "1h",
    },
  );
  expect(await Promise.all([signerFor(client), signerFor(client)])).toEqual(["role1", "role1"]);
  expect(service.calls).toMatchObject([
    { signer: "own", RoleArn: "arn:logs", Policy: "{}", ExternalId: "x y", DurationSeconds: "3600" },
  ]);
  const after = (minutes: number) => {
    vi.setSystemTime(Date.now() + minutes * 60_000);
    return signerFor(client);
  };
  expect([await after(50), await after(6)]).toEqual(["role1", "role2"]);
  service.isDown = true;
  expect(await after(57)).toBe("role2");
  await expect(after(4)).rejects.toThrow(/Could not assume the role arn:logs/);
});

test("gets new credentials when the server refuses the old", async () => {
  const { s3, open, signerFor } = await start();
  s3.proxy.faultFor = (request) => (signerOf(request) === "instance1" ? "denied" : undefined);
  expect(await signerFor(open())).toBe("instance2");
});

test("keeps to the source that it found first", async () => {
  const { s3, open, signerFor, file, service } = await start();
  const keys = file("keys", "[default]\naws_access_key_id=profile\naws_secret_access_key=s");
  const client = await open({ AWS_SHARED_CREDENTIALS_FILE: keys });
  expect(await signerFor(client)).toBe("profile");
  file("keys", "");
  s3.proxy.faultFor = () => "denied";
  await expect(signerFor(client)).rejects.toThrow(/with the credentials of the profile default/);
  expect(service.calls).toEqual([]);
});

test("reads profiles as people save them", async () => {
  const { open, signerFor, file, service, s3, url } = await start();
  const script = file("keys.json", '{"Version":1,"AccessKeyId":"process","SecretAccessKey":"s"}');
  const config = [
    "\uFEFF[profile  logs.eu ] # ours\nregion = eu-west-3 \nrole_arn=arn:a\nsource_profile = base",
    `[profile tool]\ncredential_process = cat ${script}`,
    "[profile box]\nrole_arn=arn:b\ncredential_source=EcsContainer",
    "[profile loop]\nrole_arn=arn:c\nsource_profile=loop\n[profile person]\nsso_session=work",
  ];
  const env = {
    AWS_CONFIG_FILE: file("config", config.join("\n").replaceAll("\n", "\r\n")),
    AWS_SHARED_CREDENTIALS_FILE: file(
      "keys",
      "; old\n [base]\nAWS_ACCESS_KEY_ID = base\naws_secret_access_key = a/b+c=",
    ),
    AWS_CONTAINER_CREDENTIALS_FULL_URI: `${url}/container`,
    AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: file("pod", "pod-token\n"),
  };
  const of = (AWS_PROFILE: string) => signerFor(open({ ...env, AWS_PROFILE }));
  expect(await of("logs.eu")).toBe("role1");
  expect(s3.requests[0].headers.authorization).toContain("/eu-west-3/");
  expect([await of("tool"), await of("box")]).toEqual(["process", "role3"]);
  expect(service.calls).toMatchObject([
    { signer: "base" },
    { authorization: "pod-token" },
    { signer: "container2" },
  ]);
  await expect(of("loop")).rejects.toThrow(/no source_profile or credential_source that gives keys/);
  await expect(of("person")).rejects.toThrow(/has sso_session/);
  await expect(of("typo")).rejects.toThrow(/AWS_PROFILE is typo/);
});

test("a source that is set up and fails stops the search, and its error holds no secret", async () => {
  const { s3, url, service, open, signerFor, file } = await start();
  const failureOf = (env) => signerFor(open(env)).catch((error) => error.stack);
  const failures = [
    await failureOf({ AWS_SECRET_ACCESS_KEY: "hunter22" }),
    await failureOf({ AWS_CONTAINER_CREDENTIALS_FULL_URI: `${url}/broken` }),
    await failureOf({ AWS_CONTAINER_CREDENTIALS_FULL_URI: "hunter22" }),
    await failureOf({ AWS_CONFIG_FILE: file("config", "[default]\ncredential_process = false hunter22") }),
  ];
  service.isDown = true;
  failures.push(
    await failureOf({ AWS_WEB_IDENTITY_TOKEN_FILE: file("token", "hunter22"), AWS_ROLE_ARN: "arn" }),
  );
  const causes = [
    /access key is missing/,
    /no JSON/,
    /must be https/,
    /credential_process failed/,
    /"No: \*\*\*"/,
  ];
  expect(failures).toEqual(causes.map((cause) => expect.stringMatching(cause)));
  expect(failures.join()).not.toContain("hunter22");
  expect(s3.requests).toEqual([]);
});

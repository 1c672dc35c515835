/** The `fs.s3a.*` keys that say where credentials come from. */
import { HowdahError } from "../../../base/errors.ts";
import { invalidSetting } from "../../../hdfs/conf/configuration.ts";
import { parseEndpoint, parseRegion } from "../endpoints.ts";
import type { BucketKeys, S3aKey } from "../keys.ts";
import { type Credentials, credentialsIn } from "./credentials.ts";
import type { Role } from "./token-service.ts";

export type SourceName =
  "keys" | "environment" | "webIdentity" | "profile" | "container" | "instance" | "anonymous";

export interface CredentialSettings {
  readonly keys: Credentials | undefined;
  /** In the order in which they are tried. With a role, they give the credentials that ask for it. */
  readonly sources: readonly SourceName[];
  readonly role: Role | undefined;
  readonly stsEndpoint: URL | undefined;
  readonly stsRegion: string | undefined;
}

const SDK_CHAIN: SourceName[] = ["environment", "webIdentity", "profile", "container", "instance"];
const ASSUMED_ROLE = "AssumedRoleCredentialProvider";
const KEYSTORE = "hadoop.security.credential.provider.path";

/** By the last part of a class name, in Hadoop or in either version of Amazon's SDK. */
const PROVIDERS = new Map<string, SourceName[]>([
  ["SimpleAWSCredentialsProvider", ["keys"]],
  ["TemporaryAWSCredentialsProvider", ["keys"]],
  ["EnvironmentVariableCredentialsProvider", ["environment"]],
  ["WebIdentityTokenCredentialsProvider", ["webIdentity"]],
  ["WebIdentityTokenFileCredentialsProvider", ["webIdentity"]],
  ["ProfileCredentialsProvider", ["profile"]],
  ["ProfileAWSCredentialsProvider", ["profile"]],
  ["ContainerCredentialsProvider", ["container"]],
  ["InstanceProfileCredentialsProvider", ["instance"]],
  ["IAMInstanceCredentialsProvider", ["container", "instance"]],
  ["EC2ContainerCredentialsProviderWrapper", ["container", "instance"]],
  ["DefaultAWSCredentialsProviderChain", SDK_CHAIN],
  ["DefaultCredentialsProvider", SDK_CHAIN],
  ["AnonymousAWSCredentialsProvider", ["anonymous"]],
  ["AnonymousCredentialsProvider", ["anonymous"]],
]);

export function credentialSettingsOf(keys: BucketKeys, warn: (warning: string) => void): CredentialSettings {
  const listName = keys.nameOf("aws.credentials.provider");
  const listed = classesAt(keys, "aws.credentials.provider");
  const assumesRole = listed.length > 0 ? listed.includes(ASSUMED_ROLE) : !!keys.get("assumed.role.arn");
  if (assumesRole && listed.length > 1) {
    throw new HowdahError(
      "ERR_CONFIG",
      `${listName} must name ${ASSUMED_ROLE} alone. List the others in fs.s3a.assumed.role.credentials.provider.`,
    );
  }
  const sourcesKey = assumesRole ? "assumed.role.credentials.provider" : "aws.credentials.provider";
  const sources = sourcesAt(keys, sourcesKey);
  const values = (["access.key", "secret.key", "session.token"] as const).map((key) => keys.get(key));
  const given = credentialsIn(`the credentials in ${keys.nameOf("access.key")} and its secret.key`, values);

  const unused = (key: S3aKey, why: string): void => warn(`${keys.nameOf(key)} is not used, since ${why}.`);
  if (given && sources?.includes("keys") === false)
    unused("access.key", `${keys.nameOf(sourcesKey)} lists others`);
  if (!given && keys.get("session.token")) unused("session.token", "no access.key is set");
  const roleKey = ROLE_KEYS.find((key) => keys.get(key));
  if (roleKey && !assumesRole)
    unused(roleKey, listed[0] ? `${listName} lacks ${ASSUMED_ROLE}` : "no role is named");
  if (keys.conf.get(KEYSTORE)) {
    const problem = `howdah cannot read the keystores in ${KEYSTORE}, which may hold S3's keys.`;
    if (!given && !sources)
      throw new HowdahError("ERR_CONFIG", `${problem} Set fs.s3a.access.key, or ${listName}.`);
    warn(problem);
  }
  return {
    keys: given,
    sources: sources ?? ["keys", ...SDK_CHAIN],
    role: assumesRole ? roleOf(keys) : undefined,
    stsEndpoint: parseEndpoint(
      keys.nameOf("assumed.role.sts.endpoint"),
      keys.get("assumed.role.sts.endpoint"),
    ),
    stsRegion: parseRegion(
      keys.nameOf("assumed.role.sts.endpoint.region"),
      keys.get("assumed.role.sts.endpoint.region"),
    ),
  };
}

const ROLE_KEYS: S3aKey[] = ["assumed.role.arn", "assumed.role.policy", "assumed.role.external.id"];

function classesAt(keys: BucketKeys, key: S3aKey): string[] {
  return keys.conf.list(keys.nameOf(key)).map((name) => name.slice(name.lastIndexOf(".") + 1));
}

function sourcesAt(keys: BucketKeys, key: S3aKey): SourceName[] | undefined {
  const sources = classesAt(keys, key).flatMap((name) => {
    const known = PROVIDERS.get(name);
    if (known) return known;
    throw invalidSetting(
      keys.nameOf(key),
      name,
      "howdah loads no Java class. Name one of Hadoop's or Amazon's providers",
    );
  });
  return sources.length > 0 ? [...new Set(sources)] : undefined;
}

function roleOf(keys: BucketKeys): Role {
  const arn = keys.get("assumed.role.arn");
  if (!arn)
    throw new HowdahError("ERR_CONFIG", `${ASSUMED_ROLE} needs ${keys.nameOf("assumed.role.arn")}. Set it.`);
  const durationMs = keys.conf.duration(keys.nameOf("assumed.role.session.duration"), "s") ?? 1_800_000;
  return {
    arn,
    sessionName: keys.get("assumed.role.session.name"),
    externalId: keys.get("assumed.role.external.id"),
    policy: keys.get("assumed.role.policy"),
    durationSeconds: String(Math.round(durationMs / 1000)),
  };
}

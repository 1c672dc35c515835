/** Finds credentials where Hadoop and Amazon's tools look for them. */
import { exec } from "node:child_process";
import { promisify } from "node:util";
import { amazonHost, regionIn } from "../endpoints.ts";
import type { AwsEnvironment } from "../environment.ts";
import type { HttpConnections } from "../http.ts";
import {
  type CredentialSource,
  type Credentials,
  credentialsIn,
  credentialsInJson,
  noCredentials,
} from "./credentials.ts";
import { containerCredentials, instanceCredentials } from "./metadata.ts";
import type { CredentialSettings, SourceName } from "./settings.ts";
import { TokenService } from "./token-service.ts";

const PLACES: Record<SourceName, string> = {
  keys: "fs.s3a.access.key",
  environment: "AWS_ACCESS_KEY_ID",
  webIdentity: "AWS_WEB_IDENTITY_TOKEN_FILE",
  profile: "the profile files",
  container: "a container's role",
  instance: "an instance's role",
  anonymous: "",
};
const PROFILE_SOURCES = new Map<string, SourceName>([
  ["Environment", "environment"],
  ["EcsContainer", "container"],
  ["Ec2InstanceMetadata", "instance"],
]);
const PROCESS_TIMEOUT_MS = 60_000;

export function credentialChain(
  settings: CredentialSettings,
  environment: AwsEnvironment,
  http: HttpConnections,
): (signal: AbortSignal) => Promise<Credentials> {
  const { variable } = environment;

  function tokenService(): TokenService {
    const endpoint = settings.stsEndpoint ?? environment.stsEndpoint;
    const region = settings.stsRegion ?? regionIn(endpoint) ?? environment.region;
    return new TokenService(http, endpoint ?? new URL(`https://${amazonHost("sts", region)}`), region);
  }

  const sources: Record<SourceName, CredentialSource> = {
    keys: async () => settings.keys,
    environment: async () =>
      credentialsIn("the credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", [
        variable("AWS_ACCESS_KEY_ID") ?? variable("AWS_ACCESS_KEY"),
        variable("AWS_SECRET_ACCESS_KEY") ?? variable("AWS_SECRET_KEY"),
        variable("AWS_SESSION_TOKEN"),
      ]),
    async webIdentity(signal): Promise<Credentials | undefined> {
      const [file, arn] = [variable("AWS_WEB_IDENTITY_TOKEN_FILE"), variable("AWS_ROLE_ARN")];
      if (!file) return undefined;
      if (!arn) throw noCredentials("AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not. Set both.");
      const role = { arn, sessionName: variable("AWS_ROLE_SESSION_NAME") };
      return tokenService().assumeRoleWithWebIdentity(role, file, signal);
    },
    profile: (signal) => ofProfile([environment.profileName], signal),
    container: containerCredentials(environment),
    instance: instanceCredentials(environment),
    anonymous: async () => ({ accessKeyId: "", secretAccessKey: "", origin: "no credentials" }),
  };

  /** Of the first profile in `trail`. The others led to it through `source_profile`. */
  async function ofProfile(trail: string[], signal: AbortSignal): Promise<Credentials | undefined> {
    const [name = "", ...earlier] = trail;
    const profile = (await environment.readProfile(name)) ?? {};
    const origin = `the credentials of the profile ${name}`;
    const unsupported = ["sso_session", "sso_start_url", "mfa_serial"].find((key) => profile[key]);
    if (unsupported) {
      throw noCredentials(
        `The profile ${name} has ${unsupported}, which needs a person to log in. Use another.`,
      );
    }
    const own = credentialsIn(origin, [
      profile.aws_access_key_id,
      profile.aws_secret_access_key,
      profile.aws_session_token,
    ]);
    // A profile may be its own source: its keys then ask for its role.
    if (own && earlier.length > 0) return own;
    const { role_arn: arn, source_profile: source, credential_process: command } = profile;
    if (!arn) return own ?? (command ? ofProcess(origin, command, signal) : undefined);
    const role = {
      arn,
      sessionName: profile.role_session_name,
      externalId: profile.external_id,
      durationSeconds: profile.duration_seconds,
    };
    const file = profile.web_identity_token_file;
    if (file) return tokenService().assumeRoleWithWebIdentity(role, file, signal);
    const named = PROFILE_SOURCES.get(profile.credential_source ?? "");
    const caller =
      source && !earlier.includes(name)
        ? await ofProfile([source, ...trail], signal)
        : named && (await sources[named](signal));
    if (caller) return tokenService().assumeRole(role, caller, signal);
    throw noCredentials(
      `The profile ${name} has a role_arn, but no source_profile or credential_source that gives keys.`,
    );
  }

  let candidates = settings.sources;
  return async (signal) => {
    for (const name of candidates) {
      const found = await sources[name](signal);
      // A profile file that is missing for a moment must not change whom the agent writes as.
      if (found) candidates = [name];
      if (found) return settings.role ? tokenService().assumeRole(settings.role, found, signal) : found;
    }
    const tried = candidates.map((name) => PLACES[name]).join(", ");
    throw noCredentials(`Found no credentials for S3. Set up one of these: ${tried}.`);
  };
}

async function ofProcess(origin: string, command: string, signal: AbortSignal): Promise<Credentials> {
  // The error would hold the command and its output.
  const { stdout } = await promisify(exec)(command, { signal, timeout: PROCESS_TIMEOUT_MS }).catch(() => {
    throw noCredentials(`Could not get ${origin}: its credential_process failed. Run it by hand to see why.`);
  });
  return credentialsInJson(origin, stdout);
}

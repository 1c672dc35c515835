/** Gets a role's credentials from the Security Token Service (STS). */
import { readFile } from "node:fs/promises";
import { messageOf } from "../../../base/errors.ts";
import { refusalOf, resultOf } from "../answers.ts";
import type { HttpConnections } from "../http.ts";
import { signed } from "../signing.ts";
import { type Credentials, credentialsIn, noCredentials } from "./credentials.ts";

export interface Role {
  readonly arn: string;
  readonly sessionName?: string | undefined;
  readonly externalId?: string | undefined;
  readonly policy?: string | undefined;
  readonly durationSeconds?: string | undefined;
}

export class TokenService {
  readonly #http: HttpConnections;
  readonly #url: URL;
  readonly #region: string;

  constructor(http: HttpConnections, url: URL, region: string) {
    this.#http = http;
    this.#url = url;
    this.#region = region;
  }

  assumeRole(role: Role, caller: Credentials, signal: AbortSignal): Promise<Credentials> {
    return this.#assume("AssumeRole", role, { caller }, signal);
  }

  /** The file is read each time, since Kubernetes replaces it. */
  async assumeRoleWithWebIdentity(role: Role, tokenFile: string, signal: AbortSignal): Promise<Credentials> {
    return this.#assume("AssumeRoleWithWebIdentity", role, { token: await readToken(tokenFile) }, signal);
  }

  async #assume(
    action: string,
    role: Role,
    { caller, token }: { caller?: Credentials; token?: string },
    signal: AbortSignal,
  ): Promise<Credentials> {
    const fields = Object.entries({
      Action: action,
      Version: "2011-06-15",
      RoleArn: role.arn,
      RoleSessionName: role.sessionName ?? "howdah",
      ExternalId: role.externalId,
      Policy: role.policy,
      DurationSeconds: role.durationSeconds,
      WebIdentityToken: token,
    }).filter((field): field is [string, string] => field[1] !== undefined);
    const call = {
      method: "POST",
      url: this.#url,
      headers: { "content-type": "application/x-www-form-urlencoded" },
      body: Buffer.from(new URLSearchParams(fields).toString()),
      signal,
    };
    const scope = { service: "sts", region: this.#region, time: Date.now() } as const;
    const answer = await this.#http.send(caller ? signed(call, caller, scope) : call);
    const what = `assume the role ${role.arn} with ${caller?.origin ?? "a web identity"}`;
    const secrets = [token, caller?.sessionToken, caller?.secretAccessKey, caller?.accessKeyId];
    if (answer.status !== 200) {
      const refusal = refusalOf(answer, what, secrets);
      // To a caller, ENOENT and EEXIST are facts about an object.
      throw ["ENOENT", "EEXIST"].includes(refusal.code) ? noCredentials(refusal.message) : refusal;
    }
    const result = resultOf(answer, `${action}Response`, what);
    const field = (name: string): string => result.text(`${action}Result`, "Credentials", name).trim();
    const values = ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(field);
    const credentials = credentialsIn(`the credentials of the role ${role.arn}`, values, field("Expiration"));
    if (!credentials) throw noCredentials(`Could not ${what}: the answer holds no credentials.`);
    return credentials;
  }
}

export function readToken(file: string): Promise<string> {
  return readFile(file, "utf8").then(
    (text) => text.trim(),
    (error: unknown) =>
      Promise.reject(noCredentials(`Cannot read the token for S3's credentials: ${messageOf(error)}.`)),
  );
}

/** The credentials that a container platform or an EC2 instance gives out over HTTP. */
import { TransportError } from "../../../base/errors.ts";
import { parseEndpoint } from "../endpoints.ts";
import type { AwsEnvironment } from "../environment.ts";
import { type HttpAnswer, type HttpCall, HttpConnections } from "../http.ts";
import { type CredentialSource, credentialsInJson, noCredentials } from "./credentials.ts";
import { readToken } from "./token-service.ts";

const ECS_AGENT = "http://169.254.170.2";
const INSTANCE_METADATA = "http://169.254.169.254";
/** Credentials travel unencrypted only within the machine: on loopback, or from the agents of ECS and EKS. */
const LOCAL_HOST = /^(127(\.\d+){3}|localhost|\[::1\]|169\.254\.170\.23?|\[fd00:ec2::23\])$/;

export function containerCredentials({ variable }: AwsEnvironment): CredentialSource {
  return async (signal) => {
    const relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const address = relative ? ECS_AGENT + relative : variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (!address) return undefined;
    const url = URL.canParse(address) ? new URL(address) : undefined;
    if (url?.protocol !== "https:" && !(url?.protocol === "http:" && LOCAL_HOST.test(url.hostname))) {
      throw noCredentials(
        "The address in AWS_CONTAINER_CREDENTIALS_FULL_URI must be https, or http on this machine.",
      );
    }
    const tokenFile = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const authorization = tokenFile
      ? await readToken(tokenFile)
      : variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    const origin = "the container's credentials";
    const answer = await ask({ method: "GET", url, headers: authorization ? { authorization } : {}, signal });
    return credentialsInJson(origin, textOf(answer, origin));
  };
}

/** Uses version 2 of the metadata service, in which a session token comes first. */
export function instanceCredentials({ variable }: AwsEnvironment): CredentialSource {
  return async (signal) => {
    if (variable("AWS_EC2_METADATA_DISABLED")?.toLowerCase() === "true") return undefined;
    const name = "AWS_EC2_METADATA_SERVICE_ENDPOINT";
    const service = parseEndpoint(name, variable(name), undefined, "http") ?? INSTANCE_METADATA;
    const origin = "the instance's credentials";
    const session = await ask({
      method: "PUT",
      url: new URL("/latest/api/token", service),
      headers: { "x-aws-ec2-metadata-token-ttl-seconds": "60" },
      signal,
    }).catch((error: unknown) => {
      // Outside EC2, nothing answers.
      if (!(error instanceof TransportError) || error.mayHaveRun) throw error;
    });
    if (!session) return undefined;
    const headers = { "x-aws-ec2-metadata-token": textOf(session, origin) };
    const get = (role: string): Promise<HttpAnswer> =>
      ask({
        method: "GET",
        url: new URL(`/latest/meta-data/iam/security-credentials/${role}`, service),
        headers,
        signal,
      });
    const roles = await get("");
    if (roles.status === 404) return undefined;
    return credentialsInJson(origin, textOf(await get(encodeURIComponent(textOf(roles, origin))), origin));
  };
}

/** These services are near, and are never reached through a proxy. */
async function ask(call: HttpCall): Promise<HttpAnswer> {
  const http = new HttpConnections({ connectTimeoutMs: 2000, idleTimeoutMs: 5000, maxConnections: 1 });
  return http.send(call).finally(() => http.close());
}

function textOf({ status, body }: HttpAnswer, origin: string): string {
  if (status !== 200)
    throw noCredentials(`Could not get ${origin}: its metadata service answered ${status}.`);
  return body.toString().trim();
}

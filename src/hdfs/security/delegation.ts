/** A NameNode issues and renews delegation tokens only for callers who came by Kerberos. */
import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError, type Operation } from "../errors.ts";
import type { Token } from "./token-file.ts";
import { KMS_TOKEN_KIND, serviceOf } from "./token-service.ts";

export interface DelegationTokenOptions extends Abortable {
  /** The user who may renew it. Default: the caller. */
  renewer?: string | undefined;
}

function operationOf(client: DfsClient, syscall: string): Operation {
  return { syscall, path: client.uri };
}

export async function getDelegationToken(client: DfsClient, options: DelegationTokenOptions): Promise<Token> {
  const { renewer = client.user, signal } = options;
  const operation = operationOf(client, "getDelegationToken");
  const { token } = await during(operation, client.namenode.getDelegationToken({ renewer }, { signal }));
  if (!token)
    throw new HdfsError("ENOTSUP", operation, "The NameNode has security off, and issues no tokens");
  return { ...token, service: await serviceOf(client.nameservice, client.settings.conf) };
}

/** The NameNode's token, and the KMS's if the cluster has one. */
export async function getDelegationTokens(
  client: DfsClient,
  options: DelegationTokenOptions,
): Promise<Token[]> {
  const operation = operationOf(client, "getDelegationToken");
  const token = await getDelegationToken(client, options);
  const kms = await client.keys.findKms(operation, options);
  return kms ? [token, await kms.getToken(options.renewer ?? client.user, operation, options)] : [token];
}

export async function renewDelegationToken(
  client: DfsClient,
  token: Token,
  options: Abortable,
): Promise<Date> {
  const operation = operationOf(client, "renewDelegationToken");
  if (token.kind === KMS_TOKEN_KIND)
    return (await client.keys.requireKms(operation, options)).renewToken(token, operation, options);
  const renewal = client.namenode.renewDelegationToken({ token }, options);
  return new Date((await during(operation, renewal)).newExpiryTime);
}

export async function cancelDelegationToken(
  client: DfsClient,
  token: Token,
  options: Abortable,
): Promise<void> {
  const operation = operationOf(client, "cancelDelegationToken");
  if (token.kind === KMS_TOKEN_KIND)
    return (await client.keys.requireKms(operation, options)).cancelToken(token, operation, options);
  await during(operation, client.namenode.cancelDelegationToken({ token }, options));
}

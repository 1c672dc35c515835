/** A NameNode issues and renews delegation tokens only for callers who came by Kerberos. */
import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError, type Operation } from "../errors.ts";
import type { Token } from "./token-file.ts";
import { serviceOf } from "./token-service.ts";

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

export async function renewDelegationToken(
  client: DfsClient,
  token: Token,
  options: Abortable,
): Promise<Date> {
  const renewal = client.namenode.renewDelegationToken({ token }, options);
  return new Date((await during(operationOf(client, "renewDelegationToken"), renewal)).newExpiryTime);
}

export async function cancelDelegationToken(
  client: DfsClient,
  token: Token,
  options: Abortable,
): Promise<void> {
  await during(
    operationOf(client, "cancelDelegationToken"),
    client.namenode.cancelDelegationToken({ token }, options),
  );
}

import { HowdahError } from "../base/errors.ts";

/** Why a server refused a call, by the name that the wire gives it. */
export type ErrorDetail =
  | "ERROR_APPLICATION"
  | "ERROR_NO_SUCH_METHOD"
  | "ERROR_NO_SUCH_PROTOCOL"
  | "ERROR_RPC_SERVER"
  | "ERROR_SERIALIZING_RESPONSE"
  | "ERROR_RPC_VERSION_MISMATCH"
  | "FATAL_UNKNOWN"
  | "FATAL_UNSUPPORTED_SERIALIZATION"
  | "FATAL_INVALID_RPC_HEADER"
  | "FATAL_DESERIALIZING_REQUEST"
  | "FATAL_VERSION_MISMATCH"
  | "FATAL_UNAUTHORIZED";

export interface RemoteErrorOptions {
  detail?: ErrorDetail | undefined;
  fatal?: boolean;
  address?: string | undefined;
  inDoubt?: boolean;
}

/**
 * An exception on the wire. A client gets one when the server's method throws, and a handler throws one to
 * choose the class that its caller sees. Java callers know an exception by its exact class name.
 */
export class RemoteError extends HowdahError {
  readonly className: string;
  /** The server's stack trace, if it sent one. */
  readonly remoteStack: string | undefined;
  readonly detail: ErrorDetail;
  /** True when the server closed the connection over it, failing every call that was in flight. */
  readonly fatal: boolean;
  /** The server that sent it, as `host:port`. */
  readonly address: string | undefined;
  /** True when it is a fatal error about another call on the connection, so that this one may have run. */
  readonly inDoubt: boolean;

  constructor(className: string, text: string, options: RemoteErrorOptions = {}) {
    const stackAt = text.indexOf("\n\tat ");
    super("ERR_REMOTE", stackAt < 0 ? text.trimEnd() : text.slice(0, stackAt));
    this.name = "RemoteError";
    this.className = className;
    this.remoteStack = stackAt < 0 ? undefined : text.slice(stackAt + 1);
    this.detail = options.detail ?? "ERROR_APPLICATION";
    this.fatal = options.fatal ?? false;
    this.address = options.address;
    this.inDoubt = options.inDoubt ?? false;
  }

  /** The message and the remote stack, as they travel. */
  get text(): string {
    return this.remoteStack ? `${this.message}\n${this.remoteStack}` : this.message;
  }
}

/** The classes that the IPC layer itself sends or acts on. */
export const JavaClass = {
  accessControl: "org.apache.hadoop.security.AccessControlException",
  authorization: "org.apache.hadoop.security.authorize.AuthorizationException",
  invalidProtobuf: "org.apache.hadoop.thirdparty.protobuf.InvalidProtocolBufferException",
  invalidToken: "org.apache.hadoop.security.token.SecretManager$InvalidToken",
  io: "java.io.IOException",
  ipc: "org.apache.hadoop.ipc.IpcException",
  noSuchMethod: "org.apache.hadoop.ipc.RpcNoSuchMethodException",
  noSuchProtocol: "org.apache.hadoop.ipc.RpcNoSuchProtocolException",
  retriable: "org.apache.hadoop.ipc.RetriableException",
  retryOnActive: "org.apache.hadoop.ipc.ObserverRetryOnActiveException",
  rpcServer: "org.apache.hadoop.ipc.RpcServerException",
  sasl: "javax.security.sasl.SaslException",
  standby: "org.apache.hadoop.ipc.StandbyException",
  versionMismatch: "org.apache.hadoop.ipc.RPC$VersionMismatch",
} as const;

export function isRemote(error: unknown, className: string): error is RemoteError {
  return error instanceof RemoteError && error.className === className;
}

import { HowdahError } from "../base/errors.ts";
import { RemoteError } from "../ipc/errors.ts";
import { AuthenticationError } from "../net/sasl/errors.ts";

const DESCRIPTIONS = {
  EACCES: "Permission denied",
  EBADF: "The file is closed",
  EBUSY: "Another client is writing the file",
  EDQUOT: "Quota exceeded",
  EEXIST: "File exists",
  EINVAL: "Invalid argument",
  EIO: "Input/output error",
  EISDIR: "Is a directory",
  ENAMETOOLONG: "File name too long",
  ENODATA: "No such attribute",
  ENOENT: "No such file or directory",
  ENOTDIR: "Is not a directory",
  ENOTEMPTY: "Directory is not empty",
  ENOTSUP: "Not supported",
  EROFS: "The NameNode is in safe mode",
  EXDEV: "Cannot be moved there. Copy it",
} as const;

export type HdfsErrorCode = keyof typeof DESCRIPTIONS;

/** What was being done, to which path. */
export interface Operation {
  readonly syscall: string;
  readonly path: string;
}

/** An operation that HDFS refused, or that its DataNodes could not carry out. Shaped like `node:fs`'s errors. */
export class HdfsError extends HowdahError {
  declare readonly code: HdfsErrorCode;
  readonly syscall: string;
  readonly path: string;
  /** The message without the code, operation and path. */
  readonly reason: string;
  /** The exception that the NameNode threw, if it did. */
  readonly javaClass: string | undefined;

  constructor(
    code: HdfsErrorCode,
    { syscall, path }: Operation,
    reason: string = DESCRIPTIONS[code],
    cause?: unknown,
  ) {
    super(code, `${code}: ${reason.replace(/\.$/, "")}, ${syscall} '${path}'`, cause ? { cause } : undefined);
    this.name = "HdfsError";
    this.syscall = syscall;
    this.path = path;
    this.reason = reason;
    this.javaClass = cause instanceof RemoteError ? cause.className : undefined;
  }
}

/** Java's exceptions by their simple names. Some say what went wrong only in their message. First match wins. */
const CODES: [code: HdfsErrorCode, className: RegExp, message?: RegExp][] = [
  ["EISDIR", /\.FileNotFoundException$/, /^Path is not a file/],
  ["EISDIR", /\.FileAlreadyExistsException$/, /already exists as a directory/],
  ["ENOTDIR", /\.AccessControlException$/, /\(is not a directory\)/],
  ["EXDEV", /\.IOException$/, /can't be moved (from|into)|no eligible destination in the same namespace/],
  ["ENOTEMPTY", /\.IOException$/, /^rename destination directory is not empty/],
  ["EINVAL", /\.IOException$/, /^rename .*(under source|cannot be the root)/i],
  [
    "ENODATA",
    /\.(IO|XAttrNotFound)Exception$/,
    /attributes provided was not found|^No matching attributes|^XAttr: .* does not exist/,
  ],
  ["EEXIST", /\.IOException$/, /^XAttr: .* already exists/],
  ["EEXIST", /\.SnapshotException$/, /already a snapshot with the same name|already exists/],
  ["ENOENT", /\.SnapshotException$/, /does not exist/],
  ["ENOTSUP", /\.(Acl|IO)Exception$/, /Support for \w+ has been disabled/],
  ["EINVAL", /\.(Acl|Snapshot|NoECPolicySet)Exception$/],
  [
    "ENOTDIR",
    /\.IOException$/,
    /^Cannot (set|unset) an erasure coding policy on a file|^Attempt to set an erasure coding policy for a file/,
  ],
  ["ENOTDIR", /\.PathIsNotDirectoryException$/],
  ["ENOENT", /\.FileNotFoundException$/],
  ["EEXIST", /\.FileAlreadyExistsException$/],
  ["EACCES", /\.(Snapshot)?AccessControlException$/],
  ["EACCES", /\.AuthorizationException$/],
  ["EACCES", /\.IOException$/, /^Delegation Token can be/],
  ["ENOTDIR", /\.ParentNotDirectoryException$/],
  ["ENOTEMPTY", /\.PathIsNotEmptyDirectoryException$/],
  ["EDQUOT", /Quota\w*ExceededException$/],
  ["EBUSY", /\.(AlreadyBeingCreated|RecoveryInProgress)Exception$/],
  ["EROFS", /\.SafeModeException$/],
  ["ENAMETOOLONG", /PathComponentTooLongException$/],
  ["EINVAL", /(InvalidPath|IllegalArgument)Exception$/],
  ["ENOTSUP", /\.(UnsupportedOperation|RpcNoSuchMethod|UnknownCryptoProtocolVersion)Exception$/],
];

/** Gives a NameNode's exception the code that `node:fs` would. Other errors stay as they are. */
export function toHdfsError(error: unknown, operation: Operation): unknown {
  if (!(error instanceof RemoteError)) return error;
  const reason = error.message.split("\n", 1)[0] || error.className;
  if (reason.startsWith("SIMPLE authentication is not enabled")) {
    const message = `${error.address} has security on, and this client has it off. Point HADOOP_CONF_DIR at the cluster's site files, or set hadoop.security.authentication to kerberos.`;
    return new AuthenticationError("ERR_NO_CREDENTIALS", message, { cause: error });
  }
  if (error.className.endsWith("$InvalidToken")) {
    const message = `The token has expired or was cancelled. Get a new one. The NameNode said: ${reason}`;
    return new AuthenticationError("ERR_INVALID_TOKEN", message, { cause: error });
  }
  const [code = "EIO"] =
    CODES.find(([, name, text]) => name.test(error.className) && (text?.test(reason) ?? true)) ?? [];
  return new HdfsError(code, operation, reason, error);
}

/** Waits for a NameNode's answer on behalf of `operation`. */
export function during<T>(operation: Operation, call: Promise<T>): Promise<T> {
  return call.catch((error: unknown) => {
    throw toHdfsError(error, operation);
  });
}

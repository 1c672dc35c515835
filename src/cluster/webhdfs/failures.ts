import type { ServerResponse } from "node:http";
import { codeOf, HowdahError, messageOf } from "../../base/errors.ts";
import { HdfsError } from "../../hdfs/errors.ts";
import { JavaClass, RemoteError } from "../../ipc/errors.ts";
import { errorPage, PAGE_HEADERS } from "./browser.ts";
import { JSON_TYPE, send } from "./call.ts";

/** Hadoop answers 403 for every other `IOException`, also for "exists" and "standby". */
const STATUSES: [status: number, className: RegExp][] = [
  [400, /(IllegalArgument|InvalidPath|UnsupportedOperation)Exception$/],
  [401, /\.AuthenticationException$/],
  [404, /\.FileNotFoundException$/],
  [500, /\.RuntimeException$/],
];

/** For what the HDFS client finds out by itself. */
const CLASSES: Record<string, string> = {
  EINVAL: "java.lang.IllegalArgumentException",
  EISDIR: "java.io.FileNotFoundException",
  ENOENT: "java.io.FileNotFoundException",
};

function exceptionOf(error: unknown): { className: string; message: string } {
  if (error instanceof RemoteError) return error;
  if (error instanceof HdfsError && error.cause instanceof RemoteError) return error.cause;
  const own = error instanceof HowdahError ? JavaClass.io : "java.lang.RuntimeException";
  return { className: CLASSES[codeOf(error) ?? ""] ?? own, message: messageOf(error) };
}

export function sendFailure(response: ServerResponse, error: unknown, asPage: boolean): void {
  // An answer that ends early is the only way left to say that it is not whole.
  if (response.headersSent) return void response.destroy();
  const { className: javaClassName, message } = exceptionOf(error);
  const [status = 403] = STATUSES.find(([, pattern]) => pattern.test(javaClassName)) ?? [];
  const RemoteException = { exception: javaClassName.replace(/.*[.$]/, ""), javaClassName, message };
  if (asPage) send(response, status, PAGE_HEADERS, errorPage(message));
  else send(response, status, JSON_TYPE, JSON.stringify({ RemoteException }));
  // Most clients read the answer only once they have sent all of their request.
  response.req.resume();
}

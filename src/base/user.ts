import { type UserInfo, userInfo } from "node:os";
import { HowdahError } from "./errors.ts";

/** The account that this process runs under. In a container, its user id often has none. */
export function processAccount(): UserInfo<string> | undefined {
  try {
    return userInfo();
  } catch {
    return undefined;
  }
}

/** The user that Hadoop's clients act as when none is given. */
export function defaultUser(): string {
  const user = process.env.HADOOP_USER_NAME?.trim() || processAccount()?.username;
  if (user) return user;
  const message = "This process's user id has no name, as is common in a container. Set HADOOP_USER_NAME.";
  throw new HowdahError("ERR_NO_USER", message);
}

/** Names what a peer speaks, from its first bytes. The errors complete the sentence "The peer ...". */
import { HowdahError } from "../base/errors.ts";

export function wrongProtocol(problem: string): HowdahError {
  return new HowdahError("ERR_WRONG_PROTOCOL", problem);
}

export function refuseHttp(start: Buffer, expected: string): void {
  if (/^(HTTP|GET |PUT |POST|HEAD|OPTI|DELE|PATC|CONN|PRI |<!DO|<htm)/.test(start.toString("latin1", 0, 4))) {
    throw wrongProtocol(`speaks HTTP, not ${expected}. Check the port.`);
  }
}

export function refuseTls(start: Buffer): void {
  if ((start[0] === 0x15 || start[0] === 0x16) && start[1] === 3) {
    throw wrongProtocol("speaks TLS, and this end is plain. Set ssl alike at both ends.");
  }
}

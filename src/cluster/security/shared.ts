import type { TokenOwner } from "../../ipc/security.ts";
import type { IpcServerOptions } from "../../ipc/server/options.ts";
import type { Awaitable, Identity } from "../../ipc/service.ts";
import type { Protection } from "../../net/sasl/options.ts";
import type { SecurityOptions } from "../options.ts";
import type { BlockTokens } from "./block-tokens.ts";

export type Admission = Pick<IpcServerOptions, "security" | "authorize" | "mayProxy">;

/** What the guard of each node uses of the cluster's security. */
export interface SharedSecurity {
  readonly options: SecurityOptions;
  readonly owner: string;
  readonly protection: readonly Protection[];
  readonly blockTokens: BlockTokens;
  requireSuperuser(caller: Identity): void;
  admission(lookUp: (identifier: Buffer) => Awaitable<TokenOwner>): Admission;
}

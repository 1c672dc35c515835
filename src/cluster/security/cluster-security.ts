/** What the nodes of a secured cluster share. Nothing in this folder runs in a cluster without security. */
import { randomBytes } from "node:crypto";
import { chmod } from "node:fs/promises";
import { HowdahError } from "../../base/errors.ts";
import type { ClientSecurity, ServerSecurity, TokenOwner } from "../../ipc/security.ts";
import { proxyUsers, serviceAcl } from "../../ipc/server/access-rules.ts";
import type { Awaitable, Identity } from "../../ipc/service.ts";
import { diskFiles } from "../../journal/files.ts";
import { serverCredential } from "../../net/sasl/kerberos.ts";
import { protectionsOf } from "../../net/sasl/layer.ts";
import type { Protection } from "../../net/sasl/options.ts";
import { parsePrincipal } from "../../net/sasl/principal.ts";
import type { Role } from "../namenode/role.ts";
import { User } from "../namenode/tree/user.ts";
import type { ClusterOptions, SecurityOptions } from "../options.ts";
import { DatanodeProtocol, InterDatanodeProtocol } from "../protocols.ts";
import { BlockTokens } from "./block-tokens.ts";
import { DataNodeGuard } from "./datanode-guard.ts";
import { NameNodeGuard } from "./namenode-guard.ts";
import type { Admission, SharedSecurity } from "./shared.ts";

const BLOCK_TOKEN_MS = 36_000_000;
const FOR_NODES = [DatanodeProtocol.protocol, InterDatanodeProtocol.protocol];

export class ClusterSecurity implements SharedSecurity {
  readonly options: SecurityOptions;
  /** The superuser: the first part of the cluster's principal. */
  readonly owner: string;
  readonly protection: readonly Protection[];
  readonly blockTokenMs: number;
  readonly blockTokens: BlockTokens;
  /** The nodes know each other by a token that never leaves the process, and so need no KDC. */
  readonly asNode: ClientSecurity;
  readonly #nodeToken = { identifier: Buffer.from("howdah node"), password: randomBytes(32) };
  readonly #kerberos: ServerSecurity["kerberos"];
  readonly #groups: ClusterOptions["groups"];
  readonly #mayUse: ReturnType<typeof serviceAcl>;
  readonly #mayProxy: ReturnType<typeof proxyUsers>;

  /** Checks the keytab. The folders will hold keys and data, and are closed to the machine's other users. */
  static async open(
    options: SecurityOptions,
    groups: ClusterOptions["groups"],
    folders: string[],
  ): Promise<ClusterSecurity> {
    const { principal, keytab } = options.kerberos;
    if (!parsePrincipal(principal)?.host)
      throw new HowdahError(
        "ERR_INVALID_OPTION",
        `The cluster's principal is ${principal}. Write it as service/host@REALM.`,
      );
    const kerberos = { principal: (await serverCredential(principal, keytab)).principal, keytab };
    const security = new ClusterSecurity({ ...options, kerberos }, groups, kerberos);
    for (const folder of folders) {
      await diskFiles.makeFolder(folder);
      await chmod(folder, 0o700);
    }
    return security;
  }

  /** Without `acceptor`, only tokens are taken. */
  constructor(
    options: SecurityOptions,
    groups: ClusterOptions["groups"],
    acceptor?: ServerSecurity["kerberos"],
  ) {
    const groupsOf = (user: string): readonly string[] =>
      (groups && Object.hasOwn(groups, user) && groups[user]) || [];
    this.options = options;
    this.owner = parsePrincipal(options.kerberos.principal)?.name as string;
    this.protection = protectionsOf(options.protection ?? ["privacy"]);
    this.blockTokenMs = options.blockTokenMs ?? BLOCK_TOKEN_MS;
    this.blockTokens = new BlockTokens(this.blockTokenMs);
    this.asNode = { token: this.#nodeToken, protection: this.protection };
    this.#kerberos = acceptor;
    this.#groups = groups;
    this.#mayUse = serviceAcl({ "*": options.allow ?? { users: ["*"] } }, groupsOf);
    this.#mayProxy = proxyUsers(options.proxyUsers ?? {}, groupsOf);
  }

  /** The keys that a client needs, in Hadoop's names. */
  get clientSettings(): Record<string, string> {
    const { principal } = this.options.kerberos;
    return {
      "hadoop.security.authentication": "kerberos",
      "hadoop.rpc.protection": this.protection.join(),
      "dfs.namenode.kerberos.principal": principal,
      "dfs.datanode.kerberos.principal": principal,
      "dfs.data.transfer.protection": this.protection.join(),
      "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
    };
  }

  forNameNode(role: Role): NameNodeGuard {
    return new NameNodeGuard(this, role);
  }

  forDataNode(): DataNodeGuard {
    return new DataNodeGuard(this);
  }

  requireSuperuser({ user, authentication }: Identity): void {
    // A block token names its user, but is no proof of more than access to one block.
    const name = authentication.method === "kerberos" ? user : `${user} (by token)`;
    new User(name, { owner: this.owner, groups: this.#groups }).requireSuperuser();
  }

  /** Who may connect to a node's IPC port, given the tokens that it takes from clients. */
  admission(lookUp: (identifier: Buffer) => Awaitable<TokenOwner>): Admission {
    const { identifier: nodeIdentifier, password } = this.#nodeToken;
    return {
      security: {
        kerberos: this.#kerberos,
        protection: this.protection,
        lookUpToken: (identifier) =>
          identifier.equals(nodeIdentifier) ? { user: this.owner, password } : lookUp(identifier),
      },
      mayProxy: this.#mayProxy,
      authorize: (caller, protocol) => {
        const { authentication, user } = caller;
        const isNode = authentication.method === "token" && authentication.identifier.equals(nodeIdentifier);
        if (FOR_NODES.includes(protocol)) return isNode;
        return user === this.owner || this.#mayUse(caller, protocol);
      },
    };
  }
}

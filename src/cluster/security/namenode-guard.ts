import type { LocatedBlock, LocatedBlocks } from "../../hdfs/proto/hdfs.gen.ts";
import type { ClientProtocol } from "../../hdfs/protocols.ts";
import type { CallContext, Handler, Handlers } from "../../ipc/service.ts";
import { DELEGATION_TOKEN_KIND } from "../../ipc/tokens/identifier.ts";
import { TokenManager } from "../../ipc/tokens/manager.ts";
import type { Role } from "../namenode/role.ts";
import type { State } from "../namenode/state.ts";
import type { BlockAccess } from "./block-tokens.ts";
import type { Admission, SharedSecurity } from "./shared.ts";

type ClientHandlers = Handlers<typeof ClientProtocol>;

/** What the requests call a lease's holder. */
const HOLDER_FIELDS = ["clientName", "client", "holder"];

/**
 * The calls on an open file ask only for its holder's name, which is no secret: a refusal tells it to any rival.
 * With the caller's own name joined to it, it is of no use to another user.
 */
function withOwnLeases(handlers: ClientHandlers): ClientHandlers {
  const qualifying =
    (handler: Handler): Handler =>
    (given, context) => {
      const request = given as Record<string, unknown>;
      const field = HOLDER_FIELDS.find((name) => name in request);
      if (field) request[field] = `${request[field]} (${encodeURIComponent(context.user)})`;
      return handler(request, context);
    };
  const entries = Object.entries(handlers as Record<string, Handler>);
  return Object.fromEntries(entries.map(([name, handler]) => [name, qualifying(handler)]));
}

/** A NameNode's part in security: it checks and issues delegation tokens, and signs the blocks that it gives out. */
export class NameNodeGuard {
  readonly admission: Admission;
  readonly #security: SharedSecurity;
  readonly #managers = new WeakMap<State, TokenManager>();

  constructor(security: SharedSecurity, role: Role) {
    this.#security = security;
    // A standby knows no tokens, and sends their holders to its partner.
    this.admission = security.admission((identifier) =>
      this.#tokens(role.requireActive()).lookUp(identifier),
    );
  }

  secure(state: State, plain: ClientHandlers): ClientHandlers {
    const tokens = this.#tokens(state);
    return withOwnLeases({
      ...plain,
      ...this.#withBlockTokens(plain as Required<ClientHandlers>),
      getDelegationToken: async ({ renewer }, caller) => ({
        token: { ...(await tokens.issue(caller, renewer)), kind: DELEGATION_TOKEN_KIND, service: "" },
      }),
      renewDelegationToken: async ({ token }, caller) => ({
        newExpiryTime: await tokens.renew(caller, token),
      }),
      cancelDelegationToken: ({ token }, caller) => tokens.cancel(caller, token).then(() => ({})),
    });
  }

  /** A listing's locations get none, since its caller need not be allowed to read the files. */
  #withBlockTokens(plain: Required<ClientHandlers>): ClientHandlers {
    const { blockTokens } = this.#security;
    function signing<Request, Response>(
      handler: (request: Request, context: CallContext) => Response | Promise<Response>,
      access: BlockAccess,
      blocksIn: (response: Response) => unknown[],
    ): (request: Request, context: CallContext) => Promise<Response> {
      return async (request, context) => {
        const response = await handler(request, context);
        for (const block of blocksIn(response) as (LocatedBlock | undefined)[]) {
          if (block) block.blockToken = blockTokens.issue(context.user, block.b, access);
        }
        return response;
      };
    }
    const all = (found: Partial<LocatedBlocks> | undefined): unknown[] => [
      ...(found?.blocks ?? []),
      found?.lastBlock,
    ];
    return {
      getBlockLocations: signing(plain.getBlockLocations, "READ", ({ locations }) => all(locations)),
      getLocatedFileInfo: signing(plain.getLocatedFileInfo, "READ", ({ fs }) => all(fs?.locations)),
      addBlock: signing(plain.addBlock, "WRITE", ({ block }) => [block]),
      append: signing(plain.append, "WRITE", ({ block }) => [block]),
      getAdditionalDatanode: signing(plain.getAdditionalDatanode, "WRITE", ({ block }) => [block]),
      updateBlockForPipeline: signing(plain.updateBlockForPipeline, "WRITE", ({ block }) => [block]),
    };
  }

  /** The tokens are in the journal, so they move with it to a restarted NameNode or to its partner. */
  #tokens(state: State): TokenManager {
    const { tokenRenewMs: renewMs, tokenMaxLifeMs: maxLifeMs } = this.#security.options;
    const manager =
      this.#managers.get(state) ??
      new TokenManager({
        renewMs,
        maxLifeMs,
        records: state.namespace.tokenRecords,
        async save(changes) {
          while (state.log.pause) await state.log.pause;
          state.requireChangeable();
          for (const [name, value] of changes) state.log.make({ setTokenRecord: { name, value } });
          return state.log.durable();
        },
      });
    this.#managers.set(state, manager);
    return manager;
  }
}

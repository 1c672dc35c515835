import { randomBytes } from "node:crypto";
import { HowdahError } from "../../base/errors.ts";
import { CLIENT_ID_BYTES } from "../wire.ts";
import { type ConnectionId, IpcClientConnection } from "./connection.ts";
import type { ClientSettings } from "./options.ts";

/** A client's connections, and the ids that outlive them: a server's retry cache knows a call by these. */
export class ConnectionPool {
  readonly clientId = randomBytes(CLIENT_ID_BYTES);
  readonly #settings: ClientSettings;
  readonly #connections = new Map<string, IpcClientConnection>();
  readonly #closed = new AbortController();
  #nextCallId = 0;

  constructor(settings: ClientSettings) {
    this.#settings = settings;
  }

  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  nextCallId(): number {
    return this.#nextCallId++ & 0x7fff_ffff;
  }

  /** The open connection with this id, or a new one. `key` is the same for equal ids. */
  get(key: string, id: ConnectionId): IpcClientConnection {
    let connection = this.#connections.get(key);
    if (connection) return connection;
    this.closed.throwIfAborted();
    connection = new IpcClientConnection(id, this.clientId, this.#settings, () =>
      this.#connections.delete(key),
    );
    this.#connections.set(key, connection);
    return connection;
  }

  close(): void {
    this.#closed.abort(new HowdahError("ERR_CLOSED", "This client has been closed. Make a new one."));
    for (const connection of this.#connections.values()) connection.close();
  }
}

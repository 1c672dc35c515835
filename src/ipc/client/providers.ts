import type { Abortable } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import { type Address, formatAddress, toAddress } from "../../net/address.ts";
import { rotation } from "../../net/failover.ts";
import type { Method } from "../service.ts";
import { isAnswer } from "./policies.ts";

/** A successful reply, still encoded. */
export interface Answer {
  readonly body: Uint8Array;
  /** How far the server's state had come, if it says. */
  readonly stateId: bigint | undefined;
}

export interface SendOptions extends Abortable {
  /** Asks an observer to answer only once it has come this far. */
  stateId?: bigint | undefined;
}

/** One attempt of a call, for a provider to send. */
export interface Attempt {
  readonly method: Pick<Method, "name" | "idempotent" | "atMostOnce" | "readOnly">;
  readonly signal: AbortSignal | undefined;
  send(address: Address, options?: SendOptions): Promise<Answer>;
}

/** Chooses among the servers of one service. Whether to try again is the retry policy's business. */
export interface FailoverProvider {
  /** Sends an attempt to one server, or to several. */
  attempt(attempt: Attempt): Promise<Answer>;
  /** Gives up on the present server. It is called once for any number of calls that fail together. */
  failOver(): void;
}

function toAddresses(servers: readonly (Address | string)[]): Address[] {
  if (servers.length === 0)
    throw new HowdahError("ERR_INVALID_ADDRESS", "A failover provider needs an address.");
  return servers.map(toAddress);
}

/** Hadoop's `ConfiguredFailoverProxyProvider`: one server at a time, in the order given. */
export function configuredProvider(servers: readonly (Address | string)[]): FailoverProvider {
  const route = rotation(toAddresses(servers));
  return { attempt: (attempt) => attempt.send(route.current()), failOver: route.failOver };
}

/**
 * Hadoop's `RequestHedgingProxyProvider`: asks every server at once, and stays with the one that answers.
 * A method that must not run twice is still sent to one server at a time.
 */
export function hedgingProvider(servers: readonly (Address | string)[]): FailoverProvider {
  // Two copies of a call on one connection would share an id, and one of them would never be answered.
  const addresses = [...new Map(toAddresses(servers).map((one) => [formatAddress(one), one])).values()];
  const oneByOne = rotation(addresses);
  let active: Address | undefined;

  function hedge(attempt: Attempt): Promise<Answer> {
    const losers = new AbortController();
    const signal = attempt.signal ? AbortSignal.any([attempt.signal, losers.signal]) : losers.signal;
    return new Promise<Answer>((resolve, reject) => {
      let waiting = addresses.length;
      const win = (address: Address): void => {
        if (!losers.signal.aborted) active = address;
        losers.abort();
      };
      for (const address of addresses) {
        attempt.send(address, { signal }).then(
          (answer) => {
            win(address);
            resolve(answer);
          },
          (error: unknown) => {
            if (isAnswer(error)) win(address);
            if (isAnswer(error) || --waiting === 0) reject(error);
          },
        );
      }
    });
  }

  return {
    attempt(attempt: Attempt): Promise<Answer> {
      if (active) return attempt.send(active);
      const { idempotent, atMostOnce } = attempt.method;
      return idempotent || atMostOnce ? hedge(attempt) : attempt.send(oneByOne.current());
    },
    failOver(): void {
      active = undefined;
      oneByOne.failOver();
    },
  };
}

/** Runs steps in the order in which they were asked for, and synchronously while none has to wait. */
export class Turns {
  /** Resolves once the latest step has ended, while any is under way. */
  #latest: Promise<unknown> | undefined;

  /** Runs `step` once the earlier ones have ended and `input` is there. */
  take<In, Out>(input: In | Promise<In>, step: (input: In) => Out | Promise<Out>): Out | Promise<Out> {
    const mustWait = this.#latest !== undefined || input instanceof Promise;
    const result = mustWait
      ? Promise.allSettled([this.#latest, input]).then(async () => step(await input))
      : step(input as In);
    if (!(result instanceof Promise)) return result;
    const end = (): void => {
      if (this.#latest === latest) this.#latest = undefined;
    };
    const latest = result.then(end, end);
    this.#latest = latest;
    return result;
  }
}

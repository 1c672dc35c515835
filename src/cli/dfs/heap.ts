const MANY_ENTRIES = 2000;
let entries = 0;

/**
 * Is told of each entry that a command meets. With many, V8 would let their garbage grow to several times what the
 * command holds, so it is then set to collect sooner. Short commands and large copies are spared the cost of that.
 */
export function countEntry(): void {
  if (++entries !== MANY_ENTRIES) return;
  void import("node:v8").then(({ setFlagsFromString }) => {
    setFlagsFromString("--semi-space-growth-factor=1");
    setFlagsFromString("--heap-growing-percent=100");
  });
}

/** Bits of `createFlag` in a create request, and of `flag` in an append request. */
export const CreateFlag = {
  CREATE: 0x01,
  OVERWRITE: 0x02,
  APPEND: 0x04,
  LAZY_PERSIST: 0x10,
  NEW_BLOCK: 0x20,
  /** Makes a replicated file, even in an erasure-coded folder. */
  SHOULD_REPLICATE: 0x80,
} as const;

/** Bits of `flags` in a file's status. */
export const StatusFlag = { HAS_ACL: 0x01, HAS_CRYPT: 0x02 } as const;

;; Sums of products in GF(256), sixteen bytes an instruction. A product is linear, so c·x is c·(x's low four bits)
;; XOR c·(its high four), and each of those is a look-up in a table of sixteen bytes, which is what `swizzle` does.
(module
  (memory (export "memory") 2)

  ;; Stores at `$out` the sum of some inputs, each times its own factor. The first input lies from `$at` up to `$end`,
  ;; a multiple of 64 bytes, and each of the others `$stride` bytes after the one before. From `$tables` up to
  ;; `$tablesEnd` are two tables for each: its factor times 0 to 15, and times 0x00, 0x10 to 0xf0.
  (func (export "combine")
    (param $tables i32) (param $tablesEnd i32) (param $at i32) (param $end i32) (param $stride i32) (param $out i32)
    (local $table i32) (local $input i32) (local $low v128) (local $high v128) (local $mask v128) (local $x v128)
    (local $a v128) (local $b v128) (local $c v128) (local $d v128)
    (local.set $mask (i8x16.splat (i32.const 15)))
    (loop $column
      (local.set $a (local.tee $b (local.tee $c (local.tee $d (v128.const i64x2 0 0)))))
      (local.set $table (local.get $tables))
      (local.set $input (local.get $at))
      (loop $term
        (local.set $low (v128.load (local.get $table)))
        (local.set $high (v128.load offset=16 (local.get $table)))

        (local.set $x (v128.load offset=0 (local.get $input)))
        (i8x16.swizzle (local.get $low) (v128.and (local.get $x) (local.get $mask)))
        (i8x16.swizzle (local.get $high) (v128.and (i16x8.shr_u (local.get $x) (i32.const 4)) (local.get $mask)))
        (local.set $a (v128.xor (v128.xor) (local.get $a)))

        (local.set $x (v128.load offset=16 (local.get $input)))
        (i8x16.swizzle (local.get $low) (v128.and (local.get $x) (local.get $mask)))
        (i8x16.swizzle (local.get $high) (v128.and (i16x8.shr_u (local.get $x) (i32.const 4)) (local.get $mask)))
        (local.set $b (v128.xor (v128.xor) (local.get $b)))

        (local.set $x (v128.load offset=32 (local.get $input)))
        (i8x16.swizzle (local.get $low) (v128.and (local.get $x) (local.get $mask)))
        (i8x16.swizzle (local.get $high) (v128.and (i16x8.shr_u (local.get $x) (i32.const 4)) (local.get $mask)))
        (local.set $c (v128.xor (v128.xor) (local.get $c)))

        (local.set $x (v128.load offset=48 (local.get $input)))
        (i8x16.swizzle (local.get $low) (v128.and (local.get $x) (local.get $mask)))
        (i8x16.swizzle (local.get $high) (v128.and (i16x8.shr_u (local.get $x) (i32.const 4)) (local.get $mask)))
        (local.set $d (v128.xor (v128.xor) (local.get $d)))

        (local.set $input (i32.add (local.get $input) (local.get $stride)))
        (br_if $term (i32.lt_u (local.tee $table (i32.add (local.get $table) (i32.const 32))) (local.get $tablesEnd))))
      (v128.store offset=0 (local.get $out) (local.get $a))
      (v128.store offset=16 (local.get $out) (local.get $b))
      (v128.store offset=32 (local.get $out) (local.get $c))
      (v128.store offset=48 (local.get $out) (local.get $d))
      (local.set $out (i32.add (local.get $out) (i32.const 64)))
      (br_if $column (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 64))) (local.get $end))))))

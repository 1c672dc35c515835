;; Reflected 32-bit CRCs, sixteen bytes a step ("slicing-by-16"). `$table` points at sixteen tables of 256
;; words, which select the polynomial; table n gives a byte's effect once n more bytes have followed it.
(module
  (memory (export "memory") 6)

  ;; Continues `$crc` over the bytes from `$at` up to `$end`.
  (func $update (export "update") (param $table i32) (param $crc i32) (param $at i32) (param $end i32) (result i32)
    (local.set $crc (i32.xor (local.get $crc) (i32.const -1)))
    (block $done
      (loop $sixteen
        (br_if $done (i32.gt_u (i32.add (local.get $at) (i32.const 16)) (local.get $end)))
        (local.set $crc (i32.xor (local.get $crc) (i32.load (local.get $at))))
        ;; The last twelve bytes do not depend on the running value, so they go first.
        (i32.load offset=0 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=15 (local.get $at)) (i32.const 2))))
        (i32.load offset=1024 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=14 (local.get $at)) (i32.const 2)))) (i32.xor)
        (i32.load offset=2048 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=13 (local.get $at)) (i32.const 2)))) (i32.xor)
        (i32.load offset=3072 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=12 (local.get $at)) (i32.const 2)))) (i32.xor)
        (i32.load offset=4096 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=11 (local.get $at)) (i32.const 2)))) (i32.xor)
        (i32.load offset=5120 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=10 (local.get $at)) (i32.const 2)))) (i32.xor)
        (i32.load offset=6144 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=9 (local.get $at)) (i32.const 2)))) (i32.xor)
        (i32.load offset=7168 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=8 (local.get $at)) (i32.const 2)))) (i32.xor)
        (i32.load offset=8192 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=7 (local.get $at)) (i32.const 2)))) (i32.xor)
        (i32.load offset=9216 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=6 (local.get $at)) (i32.const 2)))) (i32.xor)
        (i32.load offset=10240 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=5 (local.get $at)) (i32.const 2)))) (i32.xor)
        (i32.load offset=11264 (i32.add (local.get $table) (i32.shl (i32.load8_u offset=4 (local.get $at)) (i32.const 2)))) (i32.xor)
        (i32.load offset=12288 (i32.add (local.get $table) (i32.and (i32.shr_u (local.get $crc) (i32.const 22)) (i32.const 1020)))) (i32.xor)
        (i32.load offset=13312 (i32.add (local.get $table) (i32.and (i32.shr_u (local.get $crc) (i32.const 14)) (i32.const 1020)))) (i32.xor)
        (i32.load offset=14336 (i32.add (local.get $table) (i32.and (i32.shr_u (local.get $crc) (i32.const 6)) (i32.const 1020)))) (i32.xor)
        (i32.load offset=15360 (i32.add (local.get $table) (i32.and (i32.shl (local.get $crc) (i32.const 2)) (i32.const 1020)))) (i32.xor)
        (local.set $crc)
        (local.set $at (i32.add (local.get $at) (i32.const 16)))
        (br $sixteen)))
    (block $done
      (loop $one
        (br_if $done (i32.ge_u (local.get $at) (local.get $end)))
        (i32.and (i32.xor (local.get $crc) (i32.load8_u (local.get $at))) (i32.const 255))
        (i32.load (i32.add (i32.shl (i32.const 2)) (local.get $table)))
        (local.set $crc (i32.xor (i32.shr_u (local.get $crc) (i32.const 8))))
        (local.set $at (i32.add (local.get $at) (i32.const 1)))
        (br $one)))
    (i32.xor (local.get $crc) (i32.const -1)))

  ;; XORs into the bytes from `$at` up to `$end` five other runs, which start `$a` to `$e` bytes before `$from`.
  ;; It takes 64 bytes a step, or moving the pointers would cost more than the loads.
  (func (export "mix") (param $at i32) (param $end i32) (param $from i32)
    (param $a i32) (param $b i32) (param $c i32) (param $d i32) (param $e i32)
    (local.set $a (i32.sub (local.get $from) (local.get $a)))
    (local.set $b (i32.sub (local.get $from) (local.get $b)))
    (local.set $c (i32.sub (local.get $from) (local.get $c)))
    (local.set $d (i32.sub (local.get $from) (local.get $d)))
    (local.set $e (i32.sub (local.get $from) (local.get $e)))
    (loop $step
      (v128.store offset=0 (local.get $at)
        (v128.xor
          (v128.xor (v128.load offset=0 (local.get $at)) (v128.load offset=0 (local.get $a)))
          (v128.xor
            (v128.xor (v128.load offset=0 (local.get $b)) (v128.load offset=0 (local.get $c)))
            (v128.xor (v128.load offset=0 (local.get $d)) (v128.load offset=0 (local.get $e))))))
      (v128.store offset=16 (local.get $at)
        (v128.xor
          (v128.xor (v128.load offset=16 (local.get $at)) (v128.load offset=16 (local.get $a)))
          (v128.xor
            (v128.xor (v128.load offset=16 (local.get $b)) (v128.load offset=16 (local.get $c)))
            (v128.xor (v128.load offset=16 (local.get $d)) (v128.load offset=16 (local.get $e))))))
      (v128.store offset=32 (local.get $at)
        (v128.xor
          (v128.xor (v128.load offset=32 (local.get $at)) (v128.load offset=32 (local.get $a)))
          (v128.xor
            (v128.xor (v128.load offset=32 (local.get $b)) (v128.load offset=32 (local.get $c)))
            (v128.xor (v128.load offset=32 (local.get $d)) (v128.load offset=32 (local.get $e))))))
      (v128.store offset=48 (local.get $at)
        (v128.xor
          (v128.xor (v128.load offset=48 (local.get $at)) (v128.load offset=48 (local.get $a)))
          (v128.xor
            (v128.xor (v128.load offset=48 (local.get $b)) (v128.load offset=48 (local.get $c)))
            (v128.xor (v128.load offset=48 (local.get $d)) (v128.load offset=48 (local.get $e))))))
      (local.set $a (i32.add (local.get $a) (i32.const 64)))
      (local.set $b (i32.add (local.get $b) (i32.const 64)))
      (local.set $c (i32.add (local.get $c) (i32.const 64)))
      (local.set $d (i32.add (local.get $d) (i32.const 64)))
      (local.set $e (i32.add (local.get $e) (i32.const 64)))
      (br_if $step (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 64))) (local.get $end)))))

  (func $storeBigEndian (param $out i32) (param $crc i32)
    (i32.store (local.get $out)
      (i32.or
        (i32.rotr (i32.and (local.get $crc) (i32.const 0x00ff00ff)) (i32.const 8))
        (i32.rotl (i32.and (local.get $crc) (i32.const 0xff00ff00)) (i32.const 8)))))

  ;; Stores at `$out` a big-endian CRC for each `$size` bytes. The last chunk may be short.
  (func $chunks (export "chunks") (param $table i32) (param $at i32) (param $end i32) (param $size i32) (param $out i32)
    (local $next i32)
    (block $done
      (loop $chunk
        (br_if $done (i32.ge_u (local.get $at) (local.get $end)))
        (local.set $next (i32.add (local.get $at) (local.get $size)))
        (if (i32.gt_u (local.get $next) (local.get $end)) (then (local.set $next (local.get $end))))
        (call $storeBigEndian (local.get $out)
          (call $update (local.get $table) (i32.const 0) (local.get $at) (local.get $next)))
        (local.set $out (i32.add (local.get $out) (i32.const 4)))
        (local.set $at (local.get $next))
        (br $chunk))))

  ;; Adds `$carry`'s two lanes to the words at `$at` and `$size` bytes after it.
  (func $carryInto (param $at i32) (param $size i32) (param $carry v128)
    (i64.store (local.get $at) (i64.xor (i64.load (local.get $at)) (i64x2.extract_lane 0 (local.get $carry))))
    (local.set $at (i32.add (local.get $at) (local.get $size)))
    (i64.store (local.get $at) (i64.xor (i64.load (local.get $at)) (i64x2.extract_lane 1 (local.get $carry)))))

  ;; Does what `chunks` does, for CRC-32C only, with `$size` a multiple of 8 above 32. It overwrites the data.
  ;;
  ;; That polynomial divides x^209 + x^144 + x^54 + x^39 + x^14 + 1. So a set bit can be cleared, and the bits 65,
  ;; 155, 170, 195 and 209 places after it flipped, with no change to the CRC. Doing so a word at a time, for two
  ;; chunks side by side, leaves only the last 32 bytes of each for the tables.
  (func (export "foldedChunks") (param $table i32) (param $at i32) (param $end i32) (param $size i32) (param $out i32)
    (local $rest i32) (local $word v128)
    ;; What is still to be added to the next four words.
    (local $first v128) (local $second v128) (local $third v128) (local $fourth v128)
    (block $done
      (loop $pair
        (br_if $done (i32.gt_u (i32.add (local.get $at) (i32.shl (local.get $size) (i32.const 1))) (local.get $end)))
        (local.set $rest (i32.sub (i32.add (local.get $at) (local.get $size)) (i32.const 32)))
        ;; A CRC starts by inverting the first four bytes.
        (local.set $first (v128.const i64x2 0xffffffff 0xffffffff))
        (local.set $second (local.tee $third (local.tee $fourth (v128.const i64x2 0 0))))
        (loop $fold
          (v128.load64_lane 1 (i32.add (local.get $at) (local.get $size)) (v128.load64_zero (local.get $at)))
          (local.set $word (v128.xor (local.get $first)))
          (local.set $first (v128.xor (local.get $second) (i64x2.shl (local.get $word) (i32.const 1))))
          (local.get $third)
          (v128.xor (i64x2.shr_u (local.get $word) (i32.const 63)))
          (v128.xor (i64x2.shl (local.get $word) (i32.const 27)))
          (v128.xor (i64x2.shl (local.get $word) (i32.const 42)))
          (local.set $second)
          (local.get $fourth)
          (v128.xor (i64x2.shr_u (local.get $word) (i32.const 37)))
          (v128.xor (i64x2.shr_u (local.get $word) (i32.const 22)))
          (v128.xor (i64x2.shl (local.get $word) (i32.const 3)))
          (v128.xor (i64x2.shl (local.get $word) (i32.const 17)))
          (local.set $third)
          (i64x2.shr_u (local.get $word) (i32.const 61))
          (v128.xor (i64x2.shr_u (local.get $word) (i32.const 47)))
          (local.set $fourth)
          (br_if $fold (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $rest))))
        (call $carryInto (local.get $rest) (local.get $size) (local.get $first))
        (call $carryInto (i32.add (local.get $rest) (i32.const 8)) (local.get $size) (local.get $second))
        (call $carryInto (i32.add (local.get $rest) (i32.const 16)) (local.get $size) (local.get $third))
        (call $carryInto (i32.add (local.get $rest) (i32.const 24)) (local.get $size) (local.get $fourth))
        (call $storeBigEndian (local.get $out)
          (call $update (local.get $table) (i32.const -1) (local.get $rest) (i32.add (local.get $rest) (i32.const 32))))
        (local.set $rest (i32.add (local.get $rest) (local.get $size)))
        (local.set $at (i32.add (local.get $rest) (i32.const 32)))
        (call $storeBigEndian (i32.add (local.get $out) (i32.const 4))
          (call $update (local.get $table) (i32.const -1) (local.get $rest) (local.get $at)))
        (local.set $out (i32.add (local.get $out) (i32.const 8)))
        (br $pair)))
    (call $chunks (local.get $table) (local.get $at) (local.get $end) (local.get $size) (local.get $out))))

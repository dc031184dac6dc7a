/** Returns element `index` of the int32 array `indices`, or `index` itself if `indices` is a null pointer. */
export function loadIndex(indices: usize, index: usize): usize {
  return indices ? <usize>load<u32>(indices + 4 * index) : index;
}

/**
 * Returns e^x for four exponents x <= 0. Clamps x at -30, so that later products do not become subnormal, which is
 * slow.
 */
export function computeExp(exponents: v128): v128 {
  const binaryExponents = f32x4.mul(f32x4.pmax(exponents, f32x4.splat(-30)), f32x4.splat(Mathf.LOG2E));
  // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits of the mantissa.
  const roundedExponents = f32x4.add(binaryExponents, f32x4.splat(12582912));
  const remainder = f32x4.mul(
    f32x4.sub(binaryExponents, f32x4.sub(roundedExponents, f32x4.splat(12582912))),
    f32x4.splat(Mathf.LN2),
  );
  let series = f32x4.add(f32x4.mul(remainder, f32x4.splat(1.0 / 120)), f32x4.splat(1.0 / 24));
  series = f32x4.add(f32x4.mul(series, remainder), f32x4.splat(1.0 / 6));
  series = f32x4.add(f32x4.mul(series, remainder), f32x4.splat(0.5));
  series = f32x4.add(f32x4.mul(series, remainder), f32x4.splat(1));
  series = f32x4.add(f32x4.mul(series, remainder), f32x4.splat(1));
  return i32x4.add(series, i32x4.shl(roundedExponents, 23));
}

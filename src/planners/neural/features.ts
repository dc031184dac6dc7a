/** Maps a feature monotonically into (-3, 3), so that large values stay distinct but do not dominate small ones. */
export const softsign = (value: number) => (3 * value) / (3 + Math.abs(value));

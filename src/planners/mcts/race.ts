/** A candidate whose cost is this many standard errors above the best candidate's is eliminated. */
const ELIMINATION_Z_SCORE = 3;
const MIN_ROUNDS = 24;

/**
 * A racing algorithm that selects the candidate with the lowest expected cost. Each round evaluates all survivors on
 * the same sampled future and records their differences from the best candidate, so that the common noise cancels.
 */
export class Race {
  /** The candidates not yet eliminated, the best first. */
  readonly survivors: number[] = [];
  /** The current round's cost of each candidate. The caller sets it for all `survivors` before `endRound`. */
  readonly costs: Float64Array;
  roundCount = 0;
  private readonly sampleCounts: Float64Array;
  private readonly differenceSums: Float64Array;
  private readonly squareSums: Float64Array;
  private priors: ArrayLike<number> | undefined;
  private priorError = 0;
  private nextEliminationRound = 0;

  constructor(capacity: number) {
    [this.costs, this.sampleCounts, this.differenceSums, this.squareSums] = [0, 1, 2, 3].map(
      () => new Float64Array(capacity),
    );
  }

  get bestCandidate(): number {
    return this.survivors[0];
  }

  /** @param priors the expected cost of each candidate, the lowest first, with a standard error of `priorError`. */
  start(candidateCount: number, priors?: ArrayLike<number>, priorError = 0): this {
    this.survivors.length = 0;
    for (let candidate = 0; candidate < candidateCount; candidate++) {
      this.survivors.push(candidate);
      this.sampleCounts[candidate] = this.differenceSums[candidate] = this.squareSums[candidate] = 0;
    }
    this.priors = priors;
    this.priorError = priorError;
    this.roundCount = 0;
    this.nextEliminationRound = MIN_ROUNDS;
    return this;
  }

  /** Returns the mean, over its rounds, of the cost of `candidate` minus that of the round's best candidate. */
  getMeanDifference(candidate: number): number {
    return this.differenceSums[candidate] / this.sampleCounts[candidate];
  }

  endRound(): void {
    const { survivors, costs, differenceSums, squareSums, bestCandidate } = this;
    for (const candidate of survivors) {
      const difference = costs[candidate] - costs[bestCandidate];
      this.sampleCounts[candidate]++;
      differenceSums[candidate] += difference;
      squareSums[candidate] += difference * difference;
    }
    const shouldEliminate = ++this.roundCount >= this.nextEliminationRound;
    if (shouldEliminate) this.nextEliminationRound = Math.ceil(1.25 * this.roundCount);

    for (let index = 1; index < survivors.length; index++) {
      if (this.computeZScore(survivors[index]) >= 0) continue;
      const previousBest = survivors[0];
      survivors[0] = survivors[index];
      survivors[index] = previousBest;
    }
    let survivorCount = 1;
    for (let index = 1; shouldEliminate && index < survivors.length; index++)
      if (this.computeZScore(survivors[index]) < ELIMINATION_Z_SCORE) survivors[survivorCount++] = survivors[index];
    if (shouldEliminate) survivors.length = survivorCount;
  }

  /**
   * Returns by how many standard errors `candidate` costs more than `bestCandidate`, combining the rounds and the
   * priors. Returns NaN if their costs never differed.
   */
  private computeZScore(candidate: number): number {
    const { differenceSums, squareSums, priors, roundCount, bestCandidate } = this;
    const difference = differenceSums[candidate] - differenceSums[bestCandidate];
    const squareSum = squareSums[candidate] + squareSums[bestCandidate];
    // The second term inflates the variance in the first rounds, where the sample variance is unreliable.
    const variance = Math.max(0, squareSum - difference ** 2 / roundCount) / roundCount + squareSum / roundCount ** 2;
    const priorRoundCount = priors === undefined ? 0 : variance / this.priorError ** 2;
    const priorDifference = priors === undefined ? 0 : priorRoundCount * (priors[candidate] - priors[bestCandidate]);
    return (difference + priorDifference) / Math.sqrt(variance * (roundCount + priorRoundCount));
  }
}

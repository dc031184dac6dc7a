/**
 * The factors that perturb a scenario, with the levels that `stress` sweeps. The first level of each is no
 * perturbation.
 */
export const STRESS_FACTORS = {
  load: { levels: [1, 1.1, 1.25, 1.5, 2, 3], maxLevel: 20, description: "multiplier of the number of jobs or orders" },
  bursts: {
    levels: [0, 0.05, 0.1, 0.25, 0.5],
    maxLevel: 1,
    description: "fraction of the release period whose work arrives at once",
  },
  breakdowns: {
    levels: [0, 0.05, 0.1, 0.2, 0.4],
    maxLevel: 0.9,
    description: "fraction of the time that each resource is down",
  },
  noise: {
    levels: [0, 0.1, 0.25, 0.5, 1],
    maxLevel: 3,
    description: "log-normal sigma of actual durations and travel times",
  },
  cancellations: {
    levels: [0, 0.05, 0.1, 0.2, 0.4],
    maxLevel: 1,
    description: "fraction of the work that is cancelled",
  },
  forecast: {
    levels: [0, 0.25, 0.5, 1, 2],
    maxLevel: 10,
    description: "relative bias of the forecast toward more and later work",
  },
  delay: {
    levels: [0, 0.02, 0.1, 0.25, 0.5, 1],
    maxLevel: 100,
    description: "decision time, in typical job or leg durations",
  },
} as const;

export type StressFactor = keyof typeof STRESS_FACTORS;
export const STRESS_FACTOR_NAMES = Object.keys(STRESS_FACTORS) as StressFactor[];

/** A level for each of a subset of the stress factors. */
export type Perturbation = Readonly<Partial<Record<StressFactor, number>>>;

export const STRESS_DEFAULTS = { workUnits: 500, repeatCount: 4, breaksAt: 2 };

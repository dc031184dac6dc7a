import type { TrainResult } from "./options.js";

/** Training finished, but its model was rejected. The message gives the cause and the file that holds the model. */
export class TrainingError extends Error {
  /** The name of the error class. */
  override readonly name = "TrainingError";

  constructor(
    message: string,
    /** The learning curve and the held-out costs of the rejected run. */
    readonly result: TrainResult,
  ) {
    super(message);
  }
}

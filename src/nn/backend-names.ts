/** Declared outside `backend.ts`, so that importing the names does not load TensorFlow.js. */
export const BACKEND_NAMES = ["wasm", "tensorflow", "webgpu"] as const;
/** The name of a TensorFlow.js back end. `tensorflow` and `webgpu` require optional packages. */
export type BackendName = (typeof BACKEND_NAMES)[number];

/** Options of the policies and planners that use a neural network. */
export interface ModelSettings {
  /**
   * For `qnet`, `solo`, `lookahead`, `attention` and `nlns`: the path of a weights file that replaces the bundled
   * model.
   */
  readonly model?: string;
  /** The TensorFlow.js back end that runs the network. Default: `wasm`. */
  readonly backend?: BackendName;
}

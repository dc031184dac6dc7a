import { performance } from "node:perf_hooks";
import { Presets, SingleBar } from "cli-progress";

const STEP_COUNT = 1000;
const DISPLAY_DELAY_MS = 1500;

/** A progress bar on standard error, if that is a TTY. It is displayed only after `DISPLAY_DELAY_MS`. */
export class ProgressBar {
  private readonly startMs = performance.now();
  private bar?: SingleBar;

  /**
   * Sets the completed `fraction`, from 0 to 1.
   * @param getNote called only if the bar is displayed, since the first locale formatting of a number takes 10 ms.
   */
  update(fraction: number, getNote = () => ""): void {
    if (!process.stderr.isTTY || performance.now() - this.startMs < DISPLAY_DELAY_MS) return;
    const note = getNote();
    if (this.bar === undefined) {
      // `gracefulExit` is off, because the signal handlers of cli-progress would prevent exit on SIGINT.
      const options = {
        format: "{bar} {percentage}% {note}",
        clearOnComplete: true,
        gracefulExit: false,
        linewrap: true,
      };
      this.bar = new SingleBar(options, Presets.shades_classic);
      this.bar.start(STEP_COUNT, 0, { note });
    }
    this.bar.update(Math.round(fraction * STEP_COUNT), { note });
  }

  stop(): void {
    this.bar?.stop();
    this.bar = undefined;
  }
}

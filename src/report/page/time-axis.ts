import type * as Plot from "@observablehq/plot";
import type { Calendar } from "../model.js";
import { formatNumber } from "./elements.js";

const DAY_MS = 86_400_000;

/** Formats times as numbers or, with a calendar, as dates in the site's time zone. */
export class TimeAxis {
  constructor(private readonly calendar: Calendar | undefined) {}

  formatTime(time: number): string {
    return this.calendar === undefined
      ? formatNumber(time)
      : this.formatDate(time, { dateStyle: "medium", timeStyle: "short" });
  }

  createScale(from: number, to: number, maxTickCount = 10): Plot.ScaleOptions {
    const { calendar } = this;
    if (calendar === undefined) return { domain: [from, to], label: "time", grid: true };
    const { originMs, unitMs, timeZone } = calendar;
    // Ticks are aligned to round local times by computing them in UTC shifted by the time zone's offset.
    const startMs = originMs + from * unitMs;
    const utcOffsetMs =
      Date.parse(`${new Date(startMs).toLocaleString("sv-SE", { timeZone }).replace(" ", "T")}Z`) -
      Math.floor(startMs / 1000) * 1000;
    const spanMs = (to - from) * unitMs;
    const stepMs =
      TICK_STEPS_MS.find((step) => spanMs / step <= maxTickCount) ?? Math.ceil(spanMs / maxTickCount / DAY_MS) * DAY_MS;
    const ticks: number[] = [];
    for (
      let tickMs = Math.ceil((startMs + utcOffsetMs) / stepMs) * stepMs - utcOffsetMs;
      tickMs <= startMs + spanMs;
      tickMs += stepMs
    )
      ticks.push((tickMs - originMs) / unitMs);
    const formatOptions: Intl.DateTimeFormatOptions = {
      ...(spanMs > DAY_MS && { day: "numeric", month: "short" }),
      ...(stepMs < DAY_MS && { hour: "2-digit", minute: "2-digit" }),
      ...(stepMs < 60_000 && { second: "2-digit" }),
    };
    const label = `from ${this.formatDate(from, { dateStyle: "full" })}, ${timeZone}`;
    return {
      domain: [from, to],
      ticks,
      tickFormat: (time: number) => this.formatDate(time, formatOptions),
      label,
      grid: true,
    };
  }

  private formatDate(time: number, formatOptions: Intl.DateTimeFormatOptions): string {
    const { originMs, unitMs, timeZone } = this.calendar as Calendar;
    return new Date(Math.round(originMs + time * unitMs)).toLocaleString("en-GB", { ...formatOptions, timeZone });
  }
}

const TICK_STEPS_MS = [1, 5, 15, 60, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200].map(
  (seconds) => 1000 * seconds,
);

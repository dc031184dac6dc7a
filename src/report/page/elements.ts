import type { Cell, Table } from "../model.js";

const MAX_ROWS = 1000;

export const CHART_WIDTH = 1052;
export const CHART_STYLE = { fontSize: "12px", overflow: "visible" };

/** Creates an element. String children become text nodes, and are never parsed as HTML. */
export function createElement<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

export function formatNumber(value: number): string {
  return value.toLocaleString("en-US", {
    maximumSignificantDigits: Math.max(4, Math.ceil(Math.log10(Math.abs(value) + 1))),
  });
}

export const truncateLabel = (label: string, maxLength: number) =>
  label.length > maxLength ? `${label.slice(0, maxLength - 1)}…` : label;

export function renderTable({ head, rows }: Table): HTMLElement {
  const columnClasses = head.map((_, column) => (rows.some((row) => typeof row[column] === "number") ? "number" : ""));
  const formatCell = (cell: Cell) => (typeof cell === "number" ? formatNumber(cell) : (cell ?? "–"));
  const renderRow = (tag: "th" | "td", cells: readonly Cell[]) =>
    createElement(
      "tr",
      "",
      ...cells.map((cell, column) => createElement(tag, columnClasses[column], formatCell(cell))),
    );
  const body = createElement("tbody", "", ...rows.slice(0, MAX_ROWS).map((row) => renderRow("td", row)));
  const truncationNote =
    rows.length > MAX_ROWS ? [createElement("p", "", `and ${formatNumber(rows.length - MAX_ROWS)} more`)] : [];
  return createElement(
    "div",
    "",
    createElement("table", "", createElement("thead", "", renderRow("th", head)), body),
    ...truncationNote,
  );
}

/** Creates a labelled range input with values from 0 to 1. */
export function createSlider(name: string, value: number): { label: HTMLElement; input: HTMLInputElement } {
  const input = Object.assign(createElement("input", ""), { type: "range", min: "0", max: "1", step: "0.0002" });
  input.value = `${value}`;
  return { label: createElement("label", "", name, input), input };
}

/** Returns a chart below `sliders`. Slider input calls `render` again, at most once per animation frame. */
export function renderWithSliders(
  sliders: readonly ReturnType<typeof createSlider>[],
  render: () => Element,
): HTMLElement {
  const view = createElement("div", "", render());
  const controls = createElement("div", "controls", ...sliders.map(({ label }) => label));
  let frameId = 0;
  controls.addEventListener("input", () => {
    cancelAnimationFrame(frameId);
    frameId = requestAnimationFrame(() => view.replaceChildren(render()));
  });
  return createElement("div", "chart", controls, view);
}

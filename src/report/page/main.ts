import type { Block, Report } from "../model.js";
import { renderDifferenceChart, renderLineChart } from "./curves.js";
import { createElement, renderTable } from "./elements.js";
import { renderGantt } from "./gantt.js";
import { renderRouteMap } from "./map.js";
import styleSheet from "./style.css";

function renderBlock(block: Block, isCompact: boolean): HTMLElement {
  switch (block.type) {
    case "text":
      return createElement("p", "", block.text);
    case "table":
      return renderTable(block);
    case "gantt":
      return renderGantt(block);
    case "map":
      return renderRouteMap(block);
    case "lines":
      return renderLineChart(block, isCompact);
    case "differences":
      return renderDifferenceChart(block);
  }
}

const { title, subtitle, sections }: Report = JSON.parse(document.getElementById("data")?.textContent as string);
document.title = title;
document.head.append(createElement("style", "", styleSheet));
document.body.append(
  createElement("h1", "", title),
  createElement("p", "subtitle", subtitle),
  ...sections.map(({ heading, blocks, isCompact = false }) =>
    createElement(
      "section",
      "",
      createElement("h2", "", heading),
      createElement("div", isCompact ? "compact" : "", ...blocks.map((block) => renderBlock(block, isCompact))),
    ),
  ),
);

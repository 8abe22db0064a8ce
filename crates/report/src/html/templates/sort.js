"use strict";
// The buttons are made here, so that a page without scripts has none that do nothing.
{
  const words = new Intl.Collator("en", { numeric: true });
  // A figure comes first in its cell: "118 ±2.1%", "1.42 (1.30-1.55)", "<0.1", "1.5B".
  const scales = { M: 1e6, B: 1e9 };
  const figure = (text) => {
    const scale = scales[/^[\d.]+([MB])\b/.exec(text)?.[1]] ?? 1;
    return scale * parseFloat(text.replace(/^[<>~±]/, ""));
  };

  const sort = (table, header) => {
    const numeric = header.classList.contains("number");
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const rows = Array.from(table.tBodies[0].rows, (row) => {
      const text = row.cells[header.cellIndex].textContent;
      return { row, text, value: figure(text), absent: numeric ? isNaN(figure(text)) : !text };
    });
    // Cells with no figure come last either way, so that a failure never tops a ranking.
    rows.sort((a, b) => {
      if (a.absent || b.absent) return a.absent - b.absent;
      return sign * (numeric ? a.value - b.value : words.compare(a.text, b.text));
    });
    for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    for (const { row } of rows) table.tBodies[0].append(row);
  };

  for (const table of document.querySelectorAll("table")) {
    if (table.tBodies[0].rows.length < 2) continue;
    for (const header of table.tHead.rows[0].cells) {
      if (!header.textContent) continue;
      const button = document.createElement("button");
      button.type = "button";
      button.append(...header.childNodes);
      button.addEventListener("click", () => sort(table, header));
      header.append(button);
    }
  }
}

"use strict";

// The number that an entry starts with, past marks such as ~ and ≥. Null for words.
function numberIn(text) {
  if (/^~?vacuous/.test(text)) return Number.MAX_VALUE;
  const match = /^[~≥≤]*([+-]?\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?)/.exec(text.replace("−", "-"));
  return match ? Number(match[1].replaceAll(",", "")) : null;
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const isText = heading.classList.contains("text");
  const entries = [...body.rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    return { row, text, number: isText ? null : numberIn(text) };
  });
  entries.sort((a, b) => {
    if (a.number !== null && b.number !== null) return sign * (a.number - b.number);
    if (a.number !== b.number) return a.number === null ? 1 : -1; // what is missing stays last
    return sign * a.text.localeCompare(b.text, "en", { numeric: true });
  });
  body.append(...entries.map((entry) => entry.row));
}

// A row stays if every word is in it, or in the name of its case or suite.
function filterBy(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  for (const row of document.querySelectorAll("tbody tr")) {
    const names = [
      row.closest("section").dataset.name,
      row.closest("details")?.firstElementChild.textContent,
      row.closest(".leaderboard .grid")?.firstElementChild.textContent,
      ...[...row.cells].map((cell) => cell.textContent),
    ];
    const text = names.join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  for (const holder of document.querySelectorAll(".grid, details, .leaderboard, section")) {
    holder.hidden = words.length > 0 && !holder.querySelector("tbody tr:not([hidden])");
    if (holder.tagName === "DETAILS") holder.open = words.length > 0 || "open" in holder.dataset;
  }
  document.body.classList.toggle("filtering", words.length > 0);
  document.getElementById("no-match").hidden = !!document.querySelector("section:not([hidden])");
}

for (const heading of document.querySelectorAll("thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  heading.addEventListener("click", () => sortBy(heading));
}
const search = document.querySelector(".search");
search.hidden = false;
search.addEventListener("input", (event) => filterBy(event.target.value));
